package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
)

var errChanged = fmt.Errorf("%w: a read broke, and the object changed before it could be resumed; read it again", ErrUnavailable)

func (r retrying) Get(ctx context.Context, key Key, offset int64) (io.ReadCloser, Info, error) {
	d := &download{bucket: r, ctx: ctx, key: key, offset: offset}
	err := r.retry(ctx, func() (_ time.Duration, err error) {
		d.info, err = d.open()
		return 0, err
	})
	if err != nil {
		return nil, Info{}, err
	}
	return d, d.info, nil
}

// A download is an object's body, which it reopens where it broke.
type download struct {
	bucket retrying
	ctx    context.Context
	key    Key
	info   Info
	offset int64

	body     io.ReadCloser // nil while broken
	watchdog *watchdog
	err      error // what every further Read returns
}

func (d *download) open() (Info, error) {
	w := d.bucket.watch(d.ctx)
	body, info, err := d.bucket.next.Get(w.ctx, d.key, d.offset)
	if err != nil {
		defer w.stop()
		return Info{}, w.blame(err)
	}
	w.disarm()
	d.body, d.watchdog = body, w
	return info, nil
}

func (d *download) resume() error {
	info, err := d.open()
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrRejected): // deleted, or now shorter than the offset
		return errChanged
	case err != nil:
		return err
	case info.Version == "" || info.Version != d.info.Version || info.Meta != d.info.Meta || info.Size != d.info.Size:
		d.drop()
		return errChanged
	}
	return nil
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.err != nil || len(p) == 0 {
		return 0, d.err
	}
	err = d.bucket.retry(d.ctx, func() (_ time.Duration, err error) {
		n, err = d.readOnce(p)
		return 0, err
	})
	if err != nil {
		d.err = err
	}
	return n, d.err
}

// readOnce fails only if it read nothing or trying again is of no use.
func (d *download) readOnce(p []byte) (int, error) {
	if d.body == nil {
		if err := d.resume(); err != nil {
			return 0, err
		}
	}
	d.watchdog.arm(0)
	n, err := d.body.Read(p)
	d.watchdog.disarm()
	d.offset += int64(n)

	complete := d.offset >= d.info.Size
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF) && complete:
		d.err = io.EOF
		return n, nil
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	err = d.watchdog.blame(err)
	d.drop()
	switch {
	case complete && d.ctx.Err() != nil:
		return n, d.ctx.Err()
	case complete: // the driver's checksum failed, and the bytes are already out
		return n, fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
	case n > 0:
		return n, nil
	}
	return 0, err
}

func (d *download) drop() {
	if d.body != nil {
		d.body.Close()
		d.watchdog.stop()
		d.body = nil
	}
}

func (d *download) Close() error {
	d.drop()
	d.err = fs.ErrClosed
	return nil
}
