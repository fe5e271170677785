// Package disk stores objects as files below one directory. A file holds
// exactly the object's bytes; its metadata is an extended attribute.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/cache"
)

const (
	attrPrefix = "user."
	maxMeta    = 1024
	dirMode    = 0o700
	fileMode   = 0o600
)

// A Bucket is a directory. Several processes may use the same one.
type Bucket struct {
	dir      string
	root     *os.Root
	rootInfo fs.FileInfo
	listings *cache.Cache[dirState, []string]
}

// Open returns the bucket in dir, which it creates if need be.
func Open(dir string) (*Bucket, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("storage directory %s: %w", dir, err)
	}
	b := &Bucket{dir: abs, listings: newListingCache()}
	if err = makeRoot(abs); err == nil {
		err = b.open()
	}
	if err != nil {
		return nil, fmt.Errorf("storage directory %s: %w; choose a directory that this user may write to", abs, classify(err))
	}
	b.sweep()
	// A full disk must not keep the service down: deleting runs makes room.
	if err := b.probe(); err != nil && !errors.Is(classify(err), blob.ErrFull) {
		b.Close()
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("storage directory %s: its file system lacks the extended attributes or locks that planstore needs (%w); choose one on ext4, XFS, Btrfs, ZFS or APFS, or use a bucket", abs, err)
		}
		return nil, fmt.Errorf("storage directory %s: %w; make it writable for user %d", abs, classify(err), os.Getuid())
	}
	return b, nil
}

// OpenReadOnly returns the bucket in dir, which must exist, without writing to it.
func OpenReadOnly(dir string) (*Bucket, error) {
	b := &Bucket{dir: dir, listings: newListingCache()}
	if err := b.open(); err != nil {
		return nil, fmt.Errorf("%w; name a storage directory that this user may read", classify(err))
	}
	return b, nil
}

func (b *Bucket) open() (err error) {
	if b.rootInfo, err = os.Stat(b.dir); err != nil {
		return err
	}
	b.root, err = os.OpenRoot(b.dir)
	return err
}

// makeRoot is os.MkdirAll that survives a power cut.
func makeRoot(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeRoot(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// Close releases the directory.
func (b *Bucket) Close() error { return b.root.Close() }

// Get implements [blob.Bucket].
func (b *Bucket) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	f, info, err := b.openObject(ctx, key)
	if err != nil {
		return nil, blob.Info{}, err
	}
	if offset < 0 || offset > 0 && offset >= info.Size {
		f.Close()
		return nil, blob.Info{}, fmt.Errorf("%w: offset %d is outside an object of %d bytes", blob.ErrRejected, offset, info.Size)
	}
	return &reader{ctx: ctx, file: f, offset: offset, size: info.Size}, info, nil
}

// Stat implements [blob.Bucket].
func (b *Bucket) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	f, info, err := b.openObject(ctx, key)
	if err != nil {
		return blob.Info{}, err
	}
	return info, f.Close()
}

func (b *Bucket) openObject(ctx context.Context, key blob.Key) (*os.File, blob.Info, error) {
	if err := ctx.Err(); err != nil {
		return nil, blob.Info{}, err
	}
	if hidden(key.String()) {
		return nil, blob.Info{}, b.explain(fs.ErrNotExist, blob.ErrNotFound)
	}
	// O_NONBLOCK keeps a stray FIFO from blocking the open.
	f, err := b.root.OpenFile(key.String(), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, blob.Info{}, b.explain(err, blob.ErrNotFound)
	}
	info, err := describe(f)
	if err != nil {
		f.Close()
		return nil, blob.Info{}, b.explain(err, blob.ErrNotFound)
	}
	return f, info, nil
}

func describe(f *os.File) (blob.Info, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd(f), &st); err != nil {
		return blob.Info{}, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return blob.Info{}, fs.ErrNotExist
	}
	info := infoOf(&st)
	var failure error
	info.Meta = blob.MetaFrom(func(name string) string {
		var meta [maxMeta]byte
		n, err := unix.Fgetxattr(fd(f), attrPrefix+name, meta[:])
		if err == nil {
			return string(meta[:n])
		} else if !errors.Is(err, errNoAttr) {
			failure = fmt.Errorf("reading attribute %s: %w", attrPrefix+name, err)
		}
		return ""
	})
	return info, failure
}

func infoOf(st *unix.Stat_t) blob.Info {
	return blob.Info{
		Size:    st.Size,
		ModTime: time.Unix(st.Mtim.Unix()),
		Version: fmt.Sprintf("%x-%x-%x", st.Ino, st.Size, st.Mtim.Nano()),
	}
}

type reader struct {
	ctx          context.Context
	file         *os.File
	offset, size int64
}

func (r *reader) Read(p []byte) (int, error) {
	if r.offset >= r.size {
		return 0, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.ReadAt(p[:min(int64(len(p)), r.size-r.offset)], r.offset)
	r.offset += int64(n)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (r *reader) Close() error { return r.file.Close() }

// hidden reports whether path, a key or a prefix, can hold no object.
func hidden(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", tempDir+"/")
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// explain translates err. A missing file becomes ifAbsent, but only while the
// directory itself is still in its place.
func (b *Bucket) explain(err, ifAbsent error) error {
	if !absent(err) {
		return classify(err)
	}
	switch now, err := os.Stat(b.dir); {
	case absent(err), err == nil && !os.SameFile(now, b.rootInfo):
		return fmt.Errorf("%w: directory %s was removed or replaced; restore it and restart", blob.ErrNoBucket, b.dir)
	case err != nil:
		return classify(err)
	}
	return ifAbsent
}

func classify(err error) error {
	var errno unix.Errno
	if !errors.As(err, &errno) {
		// os.Root exports no error for a link that leads out of it.
		if err != nil && strings.HasSuffix(err.Error(), "path escapes from parent") {
			return fmt.Errorf("%w: %w", blob.ErrRejected, err)
		}
		return err
	}
	switch errno {
	case unix.ENOSPC, unix.EDQUOT:
		return fmt.Errorf("%w: %w", blob.ErrFull, err)
	case unix.EACCES, unix.EPERM, unix.EROFS:
		return fmt.Errorf("%w: %w", blob.ErrDenied, err)
	case unix.ENOTDIR, unix.EISDIR, unix.ENOTEMPTY, unix.ENAMETOOLONG, unix.ELOOP, unix.EFBIG, unix.EXDEV:
		return fmt.Errorf("%w: %w", blob.ErrRejected, err)
	}
	return err
}

func fd(f *os.File) int { return int(f.Fd()) }
