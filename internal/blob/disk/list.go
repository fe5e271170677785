package disk

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/cache"
)

// List implements [blob.Bucket]. A cursor is the name of the last entry.
func (b *Bucket) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	if hidden(q.Prefix.String()) {
		return blob.Page{}, b.explain(fs.ErrNotExist, nil)
	}
	dir, err := b.openDir(path.Clean(q.Prefix.String()))
	if err != nil {
		return blob.Page{}, b.explain(err, nil)
	}
	defer dir.Close()

	w := walk{bucket: b, query: q}
	if err := w.visit(ctx, dir, "", q.Cursor); err != nil {
		return blob.Page{}, classify(err)
	}
	if len(w.page.Entries) == 0 {
		return blob.Page{}, b.explain(fs.ErrNotExist, nil)
	}
	return w.page, nil
}

// A walk fills one page, depth first.
type walk struct {
	bucket *Bucket
	query  blob.Query
	page   blob.Page
}

// visit adds what follows the path after in dir, whose own path below the
// query's prefix is at.
func (w *walk) visit(ctx context.Context, dir *os.File, at, after string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	first, rest, _ := strings.Cut(after, "/")
	names, err := w.bucket.namesFrom(dir, first)
	if err != nil {
		return ignoreAbsent(err)
	}
	for _, name := range names {
		if w.page.Next != "" {
			break
		}
		if name == first && rest == "" || hidden(w.query.Prefix.String()+at+name) {
			continue
		}
		if name != first {
			rest = ""
		}
		if err := w.visitEntry(ctx, dir, at, name, rest); ignoreAbsent(err) != nil {
			return err
		}
	}
	return nil
}

func (w *walk) visitEntry(ctx context.Context, dir *os.File, at, name, after string) error {
	var st unix.Stat_t
	if err := unix.Fstatat(fd(dir), name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "stat", Path: at + name, Err: err}
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFREG && !w.query.Folders && after == "":
		w.add(blob.Entry{Name: at + name, Info: infoOf(&st)})
	case kind == unix.S_IFDIR && w.query.Folders:
		w.add(blob.Entry{Name: name})
	case kind == unix.S_IFDIR && w.query.Prefix.String()+at+name != lostAndFound:
		n, err := unix.Openat(fd(dir), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return &fs.PathError{Op: "open", Path: at + name, Err: err}
		}
		sub := os.NewFile(uintptr(n), at+name)
		defer sub.Close()
		return w.visit(ctx, sub, at+name+"/", after)
	}
	return nil
}

// lostAndFound stands at the top of a volume, and only root may open it.
const lostAndFound = "lost+found"

func (w *walk) add(e blob.Entry) {
	if n := len(w.page.Entries); n == w.query.PageSize() {
		w.page.Next = w.page.Entries[n-1].Name
		return
	}
	w.page.Entries = append(w.page.Entries, e)
}

// ignoreAbsent lets a walk pass over what is deleted while it runs.
func ignoreAbsent(err error) error {
	if absent(err) {
		return nil
	}
	return err
}

// A directory cannot be read in order, so every page would read and sort all
// of a large one. Its sorted names are kept for as long as it is unchanged.
const (
	largeDir    = 2 * blob.MaxPage
	cachedNames = 500_000
	// A directory's time is coarse. It is sure to show the next change only
	// once it lies this far in the past.
	settleTime = 2 * time.Second
)

type dirState struct {
	inode   uint64
	changed int64
}

func newListingCache() *cache.Cache[dirState, []string] {
	return cache.New(cache.Options[dirState, []string]{
		MaximumWeight: cachedNames,
		Weigher:       func(_ dirState, names []string) uint32 { return uint32(len(names)) },
	})
}

// namesFrom returns the names in dir from first on, in order.
func (b *Bucket) namesFrom(dir *os.File, first string) ([]string, error) {
	now := time.Now()
	var st unix.Stat_t
	if err := unix.Fstat(fd(dir), &st); err != nil {
		return nil, err
	}
	state := dirState{st.Ino, st.Ctim.Nano()}
	names, ok := b.listings.GetIfPresent(state)
	if !ok {
		var err error
		if names, err = dir.Readdirnames(0); err != nil {
			return nil, err
		}
		keep := len(names) >= largeDir && now.Sub(time.Unix(0, state.changed)) > settleTime
		if !keep {
			names = slices.DeleteFunc(names, func(name string) bool { return name < first })
		}
		slices.Sort(names)
		if keep {
			b.listings.Set(state, names)
		}
	}
	i, _ := slices.BinarySearch(names, first)
	return names[i:], nil
}
