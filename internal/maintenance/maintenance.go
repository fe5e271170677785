// Package maintenance has the jobs that go through a whole bucket or namespace.
package maintenance

import (
	"github.com/planstore/planstore/internal/gate"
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
	gate    *gate.Gate
}

// New returns a Maintainer.
func New(objects *object.Bucket, index *history.Index, logs *livelog.Logs, views *views.Views, gate *gate.Gate) *Maintainer {
	return &Maintainer{objects, index, logs, views, gate}
}
