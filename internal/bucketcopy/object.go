package bucketcopy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/spool"
)

const bookkeeping = "planstore/"

// copyObject copies the object at source, which a listing showed as listed. A
// leading slash is dropped, since not every store keeps one.
func (c *copier) copyObject(ctx context.Context, source blob.Key, listed blob.Info) (outcome, error) {
	key := source.Unslashed()
	if source.IsSlashed() {
		// Where both forms exist the ordinary one wins, and it has been copied.
		if _, err := c.from.Stat(ctx, key); !errors.Is(err, blob.ErrNotFound) {
			return outcome{}, inSource(err)
		}
	}
	there, err := c.to.Stat(ctx, key)
	present := err == nil
	if !present && !errors.Is(err, blob.ErrNotFound) {
		return outcome{}, inDestination(err)
	}
	if present && isEpoch(key) {
		return outcome{unchanged: true}, nil
	}

	if !present && !c.DryRun {
		return c.transfer(ctx, source, listed, false)
	}
	info, err := c.from.Stat(ctx, source)
	if err != nil {
		return outcome{}, inSource(err)
	}
	result := outcome{copied: true, size: listed.Size}
	if present {
		result, err = c.update(ctx, source, listed, dated(info, listed), there)
	}
	result.noDigest = !info.Described()
	return result, err
}

// update copies an object that the destination has, unless that one is to stay.
func (c *copier) update(ctx context.Context, source blob.Key, listed, info, there blob.Info) (outcome, error) {
	same := sameUpload(info, there)
	switch {
	case same && !c.Repair:
		return outcome{unchanged: true}, nil
	case same, c.Repair && info.Described() && !there.Described():
	case info.Meta == there.Meta && !c.Repair:
		return outcome{}, fmt.Errorf("the same upload has %d bytes in the source and %d in the destination; find the damaged one with `planstore verify`, and copy towards it with --repair", info.Size, there.Size)
	case info.Described() && there.Meta == "" && isNewer(there, info):
		return outcome{skipped: "the destination has it without metadata; --repair replaces it"}, nil
	case isNewer(there, info) && strings.HasPrefix(source.Unslashed().String(), bookkeeping):
		return outcome{unchanged: true}, nil // each store derives its own
	case isNewer(there, info):
		return outcome{skipped: "the destination has a newer one"}, nil
	}
	if c.DryRun && !same {
		return outcome{copied: true, size: listed.Size}, nil
	}
	return c.transfer(ctx, source, listed, same)
}

// isEpoch reports whether key holds a layer's epoch. Each store keeps its own,
// since going back to an earlier one would revive the checkpoints made under it.
func isEpoch(key blob.Key) bool {
	return strings.HasPrefix(key.String(), artifact.Index.Prefix().String()) && path.Base(key.String()) == artifact.CompleteName
}

// dated gives an object without metadata, such as Burrito's, the time that its
// store has for it. The listing's is the finer one.
func dated(info, listed blob.Info) blob.Info {
	if info.Version == listed.Version && info.ModTime.Sub(listed.ModTime).Abs() < time.Second {
		info.ModTime = listed.ModTime
	}
	if info.Meta == "" {
		info.Meta = blob.TimeOnlyMeta(info.ModTime)
	}
	return info
}

// sameUpload goes by the metadata, which has the time of the upload and its digest.
func sameUpload(source, there blob.Info) bool {
	if source.Described() || there.Described() {
		return source.Meta == there.Meta && source.Size == there.Size
	}
	if source.Size == 0 && there.Size == 0 {
		return true // such as an entry of history, which each store may have made for itself
	}
	apart := envelope.Written(source).Sub(envelope.Written(there)).Abs()
	// Only a store's own time can be cut to whole seconds.
	return source.Size == there.Size && (apart == 0 || there.Meta == "" && apart < time.Second)
}

// isNewer tells two forms of one upload apart by which was rewritten last. With
// the same metadata they differ only by damage, and neither is newer.
func isNewer(a, b blob.Info) bool {
	if order := envelope.Written(a).Compare(envelope.Written(b)); order != 0 {
		return order > 0
	}
	return a.Meta != b.Meta && a.ModTime.After(b.ModTime)
}

// transfer reads, checks, writes and reads back one object. With compare set it
// writes only if the destination's bytes differ.
func (c *copier) transfer(ctx context.Context, source blob.Key, listed blob.Info, compare bool) (outcome, error) {
	if listed.Size > spool.SmallBody {
		select {
		case c.large <- struct{}{}:
			defer func() { <-c.large }()
		case <-ctx.Done():
			return outcome{}, ctx.Err()
		}
	}
	stream, info, err := c.from.Get(ctx, source, 0)
	if err != nil {
		return outcome{}, inSource(err)
	}
	defer stream.Close()
	file, err := c.spool.Create("", info.Size)
	if err != nil {
		return outcome{}, noRoom(err)
	}
	defer file.Close()
	body := blob.Body{Data: file, Size: info.Size}
	body.SHA256, err = digestOf(io.TeeReader(stream, file))
	if errors.Is(err, spool.ErrFull) {
		return outcome{}, noRoom(err)
	} else if err != nil {
		return outcome{}, inSource(err)
	}
	key := source.Unslashed()
	info = dated(info, listed)
	if err := c.checkIntact(ctx, key, spooled{body: body, info: info}); err != nil {
		return outcome{}, fmt.Errorf("it was not copied: %w", err)
	}

	if compare {
		if _, sum, err := c.readBack(ctx, key); err != nil || sum == body.SHA256 {
			return outcome{unchanged: true}, err
		}
	}
	if !c.DryRun {
		c.noteChange(key)
		if err := c.to.Put(ctx, key, body, info.Meta); err != nil {
			return outcome{}, inDestination(err)
		}
		if meta, sum, err := c.readBack(ctx, key); err != nil {
			return outcome{}, err
		} else if sum != body.SHA256 || meta != info.Meta {
			return outcome{}, errors.New("it reads back with other bytes or metadata than were written; check the destination and any proxy in front of it, then copy with --repair")
		}
	}
	return outcome{copied: true, size: info.Size, noDigest: !info.Described()}, nil
}

func (c *copier) readBack(ctx context.Context, key blob.Key) (meta string, sum [sha256.Size]byte, err error) {
	stream, info, err := c.to.Get(ctx, key, 0)
	if err == nil {
		defer stream.Close()
		sum, err = digestOf(stream)
	}
	if err != nil {
		return "", sum, inDestination(err)
	}
	return info.Meta, sum, nil
}

func digestOf(r io.Reader) (sum [sha256.Size]byte, err error) {
	digest := sha256.New()
	_, err = io.Copy(digest, r)
	digest.Sum(sum[:0])
	return sum, err
}

// checkIntact keeps damage out of a backup, where there is a digest that needs no key.
func (c *copier) checkIntact(ctx context.Context, key blob.Key, stored spooled) error {
	if !stored.info.Described() {
		return nil
	}
	o, err := c.keyless.Open(ctx, stored, key)
	if errors.Is(err, envelope.ErrUndecryptable) {
		return nil
	} else if err != nil {
		return err
	}
	defer o.Close()
	_, err = io.Copy(io.Discard, o)
	return err
}

// A spooled is an object in transit, in the form of a bucket that a codec can read it from.
type spooled struct {
	blob.Bucket
	body blob.Body
	info blob.Info
}

func (s spooled) Get(_ context.Context, _ blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	return io.NopCloser(io.NewSectionReader(s.body.Data, offset, s.body.Size-offset)), s.info, nil
}

// inSource passes over an object that was deleted since it was listed.
func inSource(err error) error {
	if err == nil || errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return fmt.Errorf("in the source: %w", err)
}

func inDestination(err error) error { return fmt.Errorf("in the destination: %w", err) }

// noRoom replaces the spool's advice, which is for the server.
func noRoom(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause
	}
	return fmt.Errorf("it needs a temporary file: %w; set TMPDIR to a directory with room for it", err)
}
