// Package envelope turns uploaded bytes into stored ones and back: digest,
// compression, encryption, and Burrito's own cipher. docs/storage.md specifies
// the formats.
package envelope

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

// Reading an object fails with one of these, or with the store's own error.
var (
	ErrDamaged       = errors.New("is damaged")
	ErrUndecryptable = errors.New("cannot be decrypted")
	ErrUnencrypted   = errors.New("is stored in clear")
	// ErrReplaced means that the object changed between two reads of it.
	ErrReplaced = errors.New("was replaced while it was being read")
)

// PassphraseVariable is where Burrito's passphrase comes from.
const PassphraseVariable = "BURRITO_DATASTORE_STORAGE_ENCRYPTION_KEY"

// A Cipher is a way to encrypt an object.
type Cipher string

// The ciphers.
const (
	Clear   Cipher = ""
	Age     Cipher = "age"
	Burrito Cipher = "cbc"
)

// A Format says how an object's bytes are stored. Compression comes first.
type Format struct {
	Compressed bool
	Cipher     Cipher
}

func (f Format) String() string {
	switch {
	case f.Compressed && f.Cipher != Clear:
		return "zstd-" + string(f.Cipher)
	case f.Compressed:
		return "zstd"
	case f.Cipher != Clear:
		return string(f.Cipher)
	}
	return "raw"
}

// Config says what a Codec writes and what it can read.
type Config struct {
	// Write is the format of new objects.
	Write Format
	// Keys decrypt age objects. The first encrypts them.
	Keys []Key
	// Passphrase is Burrito's, or empty.
	Passphrase string
	// MaxSize bounds what an object without metadata may decompress to.
	MaxSize int64
}

// A Codec writes and reads objects. It is safe for concurrent use.
type Codec struct {
	write      Format
	keys       []Key
	passphrase *passphrase
	maxSize    int64
	zstd       *compressor
	buffers    sync.Pool
}

type copyBuffer [32 << 10]byte

// New returns a Codec.
func New(cfg Config) (*Codec, error) {
	switch {
	case cfg.Write.Cipher == Age && len(cfg.Keys) == 0:
		return nil, errors.New("encrypting with age needs a key")
	case cfg.Write.Cipher == Burrito && cfg.Passphrase == "":
		return nil, errors.New("writing Burrito's encryption needs " + PassphraseVariable)
	}
	c := &Codec{write: cfg.Write, keys: cfg.Keys, maxSize: cfg.MaxSize}
	c.buffers.New = func() any { return new(copyBuffer) }
	var err error
	c.zstd, err = newCompressor()
	if err != nil {
		return nil, err
	}
	if cfg.Passphrase != "" {
		c.passphrase, err = newPassphrase(cfg.Passphrase)
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Format returns the format of new objects.
func (c *Codec) Format() Format { return c.write }

// DecryptsOnly reports whether the Codec can read encrypted objects but writes
// in clear. What it derives from many of them must then not be stored.
func (c *Codec) DecryptsOnly() bool {
	return c.write.Cipher == Clear && (len(c.keys) > 0 || c.passphrase != nil)
}

// A Header describes an object as it was uploaded.
type Header struct {
	Format Format
	Size   int64
	// SHA256 is nil where no digest was stored.
	SHA256 []byte
	// Written is when it was first uploaded, whatever copied or rewrote it since.
	Written time.Time
	// Stored describes it as it lies in the bucket.
	Stored blob.Info

	keyID string
}

// IsCurrent reports whether writing the object again would leave its format and key as they are.
func (c *Codec) IsCurrent(h Header) bool {
	return h.Format == c.write && (h.Format.Cipher != Age || h.keyID == c.keys[0].sealer.id)
}

// Encoded describes what Encode wrote.
type Encoded struct {
	// Size and SHA256 are of the uploaded bytes.
	Size   int64
	SHA256 [sha256.Size]byte
	// StoredSHA256 is of the bytes written.
	StoredSHA256 [sha256.Size]byte

	key    blob.Key
	format Format
	sealer *sealer
}

// Encode copies src to dst in the Codec's format, for storing under key. After
// an error dst holds no complete object.
func (c *Codec) Encode(dst io.Writer, src io.Reader, key blob.Key) (Encoded, error) {
	enc := Encoded{key: key, format: c.write, sealer: c.writeSealer()}
	plain := sha256.New()
	var stored hash.Hash
	if c.write != (Format{}) {
		stored = sha256.New()
		dst = io.MultiWriter(dst, stored)
	}
	encrypter, err := c.encrypter(dst, key)
	if err != nil {
		return enc, err
	}

	src = io.TeeReader(src, plain)
	if c.write.Compressed {
		enc.Size, err = c.zstd.compress(encrypter, src)
	} else {
		enc.Size, err = c.copy(encrypter, src)
	}
	if err != nil {
		// Closing now would seal a valid object that lacks its end.
		return enc, err
	}
	if err := encrypter.Close(); err != nil {
		return enc, err
	}

	plain.Sum(enc.SHA256[:0])
	enc.StoredSHA256 = enc.SHA256
	if stored != nil {
		stored.Sum(enc.StoredSHA256[:0])
	}
	return enc, nil
}

func (c *Codec) encrypter(dst io.Writer, key blob.Key) (io.WriteCloser, error) {
	switch c.write.Cipher {
	case Age:
		return c.keys[0].encrypt(dst, key, c.write.Compressed)
	case Burrito:
		return c.passphrase.encrypt(dst)
	}
	return nopCloser{dst}, nil
}

func (c *Codec) writeSealer() *sealer {
	switch c.write.Cipher {
	case Age:
		return c.keys[0].sealer
	case Burrito:
		return c.passphrase.sealer
	}
	return nil
}

// copy is io.Copy through a pooled buffer. The wrappers hide ReadFrom and
// WriteTo, which would allocate their own.
func (c *Codec) copy(dst io.Writer, src io.Reader) (int64, error) {
	buf := c.buffers.Get().(*copyBuffer)
	defer c.buffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, buf[:])
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// fill reads until buf is full or r ends. Unlike io.ReadFull it never confuses
// the end with a reader's own io.ErrUnexpectedEOF, which is how net/http
// reports a body that was cut off.
func fill(r io.Reader, buf []byte) (n int, ended bool, err error) {
	for n < len(buf) {
		read, err := r.Read(buf[n:])
		n += read
		if err == io.EOF {
			return n, true, nil
		} else if err != nil {
			return n, false, err
		}
	}
	return n, false, nil
}
