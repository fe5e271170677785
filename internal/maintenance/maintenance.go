// Package maintenance has the jobs that go through a whole bucket or namespace.
package maintenance

import (
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/livelog"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/views"
)

// A Maintainer runs jobs. It is safe for concurrent use.
type Maintainer struct {
	objects *object.Bucket
	index   *history.Index
	logs    *livelog.Logs
	views   *views.Views
}

// New returns a Maintainer.
func New(objects *object.Bucket, index *history.Index, logs *livelog.Logs, views *views.Views) *Maintainer {
	return &Maintainer{objects, index, logs, views}
}
