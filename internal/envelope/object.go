package envelope

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/spool"
)

// An Object reads back the bytes that were uploaded. It withholds the last of
// them until size and digest are confirmed, so whoever copies a damaged object
// never ends up with a complete one.
type Object struct {
	Header

	codec  *Codec
	bucket blob.Bucket
	key    blob.Key

	source *source      // the stored bytes
	frames *frameReader // set when they are compressed
	plain  io.Reader    // the uploaded bytes; nil before the first read
	left   int64        // how many of those are still to come
	digest hash.Hash    // nil where there is nothing to check
	held   *spool.File  // set once the object is verified and in memory
	err    error        // ends every further read
}

// Describe returns an object's header, without downloading it where it has metadata.
func (c *Codec) Describe(ctx context.Context, b blob.Bucket, key blob.Key) (Header, error) {
	info, err := b.Stat(ctx, key)
	if err != nil {
		return Header{}, err
	}
	if info.Described() {
		return c.parseMeta(key, info)
	}
	o, err := c.Open(ctx, b, key)
	if err != nil {
		return Header{}, err
	}
	defer o.Close()
	return o.Header, nil
}

// Open opens an object. ctx governs reading it too.
func (c *Codec) Open(ctx context.Context, b blob.Bucket, key blob.Key) (*Object, error) {
	body, info, err := b.Get(ctx, key, 0)
	if err != nil {
		return nil, err
	}
	o := &Object{Header: Header{Stored: info}, codec: c, bucket: b, key: key, source: &source{body: body}}
	if info.Described() {
		o.Header, err = c.parseMeta(key, info)
	} else {
		err = o.sniff(ctx)
		if err == nil && o.Size < 0 {
			err = o.measure(ctx)
		}
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	o.left = o.Size
	if o.SHA256 != nil {
		o.digest = sha256.New()
	}
	return o, nil
}

// Verified returns an Object for bytes that were read and checked earlier.
func Verified(h Header, data []byte) *Object {
	return &Object{Header: h, source: &source{}, plain: bytes.NewReader(data), left: h.Size}
}

// measure decodes the object once to learn its size and digest, and starts again.
func (o *Object) measure(ctx context.Context) error {
	if err := o.decode(); err != nil {
		return err
	}
	digest := sha256.New()
	size, err := o.codec.copy(digest, io.LimitReader(o.plain, o.codec.maxSize+1))
	if err != nil {
		return o.blame(err)
	}
	if size > o.codec.maxSize {
		return fmt.Errorf("%s %w, or too large: it has no metadata and unpacks to more than %d bytes; raise --max-artifact-size if that is right",
			o.key, ErrDamaged, o.codec.maxSize)
	}
	o.Size = size
	o.SHA256 = digest.Sum(nil)
	return o.restart(ctx, 0)
}

// reget opens the same version of the object again.
func (o *Object) reget(ctx context.Context, offset int64) (io.ReadCloser, error) {
	body, info, err := o.bucket.Get(ctx, o.key, offset)
	if err == nil && info.Version == o.Stored.Version {
		return body, nil
	}
	if err == nil {
		body.Close()
	} else if !errors.Is(err, blob.ErrNotFound) {
		return nil, err
	}
	return nil, fmt.Errorf("%s %w; try again", o.key, ErrReplaced)
}

func (o *Object) restart(ctx context.Context, offset int64) error {
	o.closeSource()
	body, err := o.reget(ctx, offset)
	o.source, o.plain = &source{body: body}, nil
	return err
}

// decode stacks the readers that undo the object's format.
func (o *Object) decode() (err error) {
	var r io.Reader = o.source
	switch o.Format.Cipher {
	case Age:
		r, err = o.codec.decryptAge(r, o.key, o.Format.Compressed)
	case Burrito:
		r, err = o.codec.passphrase.decrypt(r, o.Stored.Size)
	}
	if err == nil && o.Format.Compressed {
		o.frames, err = o.codec.zstd.decompress(r)
		r = o.frames
	}
	if err != nil {
		return o.blame(err)
	}
	o.plain = r
	return nil
}

// blame tells a failing store from bytes that do not decode.
func (o *Object) blame(err error) error {
	switch {
	case o.source.err != nil:
		return o.source.err
	case errors.Is(err, errNoAgeKey) && o.keyID == "":
		return o.codec.undecryptable(o.key, Age)
	case errors.Is(err, errMoved):
		return damaged(o.key, errMoved.Error())
	case errors.Is(err, io.ErrUnexpectedEOF):
		return damaged(o.key, "it is cut short")
	}
	// The decoders' own messages can quote stored bytes.
	return damaged(o.key, fmt.Sprintf("it does not decode as %s", o.Format))
}

func (o *Object) Read(p []byte) (n int, err error) {
	if o.err == nil && o.plain == nil {
		o.err = o.decode()
	}
	if o.err != nil {
		return 0, o.err
	}
	n, err = o.plain.Read(p[:min(int64(len(p)), o.left)])
	o.left -= int64(n)
	if o.digest != nil {
		o.digest.Write(p[:n])
	}
	switch {
	case err != nil && (err != io.EOF || o.left > 0):
		o.err = o.blame(noEOF(err))
	case o.left == 0:
		o.err = o.checkEnd()
		if o.err == nil {
			o.err = io.EOF
			return n, io.EOF
		}
	default:
		return n, nil
	}
	return 0, o.err
}

func (o *Object) checkEnd() error {
	var extra [1]byte
	n, _, err := fill(o.plain, extra[:])
	switch {
	case n > 0:
		return damaged(o.key, "it is longer than what was uploaded")
	case err != nil:
		return o.blame(err)
	case o.digest != nil && !bytes.Equal(o.digest.Sum(nil), o.SHA256):
		return damaged(o.key, "its SHA-256 is not the one recorded at upload")
	}
	return nil
}

// Preload reads and checks a small object at once, so that damage is known
// before any of it is sent. It does nothing if the spool has no memory for it.
func (o *Object) Preload(s *spool.Spool) error {
	if o.source.body == nil {
		return nil // it is in memory already
	}
	held, ok := s.InMemory(o.Size)
	if !ok {
		return nil
	}
	if _, err := o.codec.copy(held, o); err != nil {
		held.Close()
		return err
	}
	o.closeSource()
	o.held = held
	o.plain = io.NewSectionReader(held, 0, o.Size)
	o.left = o.Size
	o.digest = nil
	o.err = nil
	return nil
}

// Skip passes over the first n bytes of an object that has not been read.
// Where that spares a download, the rest is not checked against the digest.
func (o *Object) Skip(ctx context.Context, n int64) error {
	if n > 0 && o.Format == (Format{}) && o.plain == nil {
		o.left, o.digest = o.Size-n, nil
		o.err = o.restart(ctx, n)
		return o.err
	}
	_, err := io.CopyN(io.Discard, o, n)
	return err
}

// Close releases the object.
func (o *Object) Close() error {
	o.closeSource()
	if o.held != nil {
		o.held.Close()
	}
	o.held, o.err = nil, io.ErrClosedPipe
	return nil
}

func (o *Object) closeSource() {
	if o.frames != nil {
		o.frames.release()
	}
	if o.source.body != nil {
		o.source.body.Close()
	}
	o.frames, o.source.body = nil, nil
}

// A source reads stored bytes and remembers whether the store failed.
type source struct {
	unread []byte
	body   io.ReadCloser
	err    error
}

func (s *source) Read(p []byte) (int, error) {
	if len(s.unread) > 0 {
		n := copy(p, s.unread)
		s.unread = s.unread[n:]
		return n, nil
	}
	n, err := s.body.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}
