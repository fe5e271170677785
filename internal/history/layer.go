package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
)

// ErrImporting means that a layer's history is still being read for the first time.
var ErrImporting = errors.New("is being imported into history; try again shortly")

const (
	// firstPage is how many index objects to ask for when the first few will
	// probably do. Disks and MinIO pay for each one listed.
	firstPage = 16
	// A Layer remembers this many runs and pages, so that a second question need not ask the store again.
	rememberedRuns  = 64
	rememberedPages = 6

	importPatience = 5 * time.Second
)

// A Layer reads one layer's history for one request. It remembers what it has
// read, so it must not be kept. It is not safe for concurrent use.
type Layer struct {
	// ImportPatience is for how long, from its start, an import is waited for.
	ImportPatience time.Duration

	index *Index
	name  artifact.Layer
	// began is before anything that the Layer remembers was read.
	began time.Time

	pages map[string]blob.Page // by cursor
	// epoch changes whenever entries appear below the head. It is empty until
	// the index is known to be complete.
	epoch string
	// importing lets folds go on while the layer is being imported.
	importing bool

	mu   sync.Mutex
	runs map[string]*Run
}

// Layer returns a reader of one layer.
func (x *Index) Layer(name artifact.Layer) *Layer {
	l := &Layer{ImportPatience: importPatience, index: x, name: name}
	l.forget()
	return l
}

func (l *Layer) forget() {
	l.began = l.index.now()
	l.epoch = ""
	l.pages = map[string]blob.Page{}
	l.runs = map[string]*Run{}
}

// page reads a page of the index. Before the first, it has the layer imported if need be.
func (l *Layer) page(ctx context.Context, cursor string, size int) (page blob.Page, err error) {
	if page, ok := l.pages[cursor]; ok {
		return page, nil
	}
	q := blob.Query{Prefix: l.name.In(artifact.Index), Cursor: cursor, Limit: size}
	if page, err = l.index.objects.Blobs.List(ctx, q); err != nil {
		return page, err
	}
	if _, complete := listed(page, artifact.CompleteName); cursor == "" && !complete && !l.importing {
		// Burrito may have filled this layer.
		err := l.index.startImport(ctx, l.name).Wait(ctx, l.ImportPatience)
		if errors.Is(err, parallel.ErrStillRunning) {
			err = fmt.Errorf("%s %w", l.name, ErrImporting)
		}
		if err == nil {
			page, err = l.index.objects.Blobs.List(ctx, q)
		}
		if err != nil {
			return page, err
		}
	}
	if marker, complete := listed(page, artifact.CompleteName); complete {
		l.epoch = fmt.Sprint(marker.Version, "@", marker.ModTime.Unix())
	}
	if len(l.pages) < rememberedPages {
		l.pages[cursor] = page
	}
	return page, nil
}

func listed(page blob.Page, name string) (blob.Info, bool) {
	i := slices.IndexFunc(page.Entries, func(e blob.Entry) bool { return e.Name == name })
	if i < 0 {
		return blob.Info{}, false
	}
	return page.Entries[i].Info, true
}

// Run returns a run with its files and records. Its Current is its highest attempt.
func (l *Layer) Run(ctx context.Context, name string) (*Run, error) {
	l.mu.Lock()
	r := l.runs[name]
	l.mu.Unlock()
	if r != nil {
		return r, nil
	}
	run, err := l.name.Run(strings.Clone(name))
	if err != nil {
		return nil, err
	}
	files, err := l.index.ListRun(ctx, run)
	if err != nil {
		return nil, err
	}
	if r, err = l.index.readRecords(ctx, run, files); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.runs) < rememberedRuns {
		l.runs[run.Name()] = r
	}
	return r, nil
}

type listedMention struct {
	artifact.Mention
	name   string
	stored int64 // by the store's clock
}

// A pager reads a layer's index, newest first.
type pager struct {
	layer *Layer
	queue []listedMention
	// cursor is that of the page in the queue, and next that of the one after it.
	cursor, next string
	started      bool
	size         int
	// stored is when the last of the mentions that were listed was stored.
	stored int64
}

func (l *Layer) pager(firstSize int) *pager { return &pager{layer: l, size: firstSize} }

func (p *pager) readPage(ctx context.Context) error {
	page, err := p.layer.page(ctx, p.next, p.size)
	if err != nil {
		return err
	}
	p.queue = p.layer.mentions(page)
	for _, m := range p.queue {
		p.stored = max(p.stored, m.stored)
	}
	p.cursor, p.next = p.next, page.Next
	p.started = true
	p.size = blob.MaxPage
	return nil
}

func (l *Layer) mentions(page blob.Page) (mentions []listedMention) {
	for _, e := range page.Entries {
		if m, ok := l.name.ParseMention(e.Name); ok {
			mentions = append(mentions, listedMention{m, e.Name, e.ModTime.UnixNano()})
		}
	}
	return mentions
}

// peek returns nil if the queue is empty.
func (p *pager) peek() *listedMention {
	if len(p.queue) == 0 {
		return nil
	}
	return &p.queue[0]
}

func (p *pager) dropThrough(name string) {
	for len(p.queue) > 0 && p.queue[0].name <= name {
		p.queue = p.queue[1:]
	}
}

// ended reports whether there is no page after the one in the queue.
func (p *pager) ended() bool { return p.started && p.next == "" }
