package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/views"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// passTimeout ends a pass. What it has imported or summarised is kept, so the next gets further.
	passTimeout = 10 * time.Minute
	// passPage is the most layers that a pass asks for at once.
	passPage = 100
)

type layerMetricsSettings struct {
	on       bool
	interval time.Duration
	limit    int
}

func (s *layerMetricsSettings) addFlags(f *pflag.FlagSet) {
	f.BoolVar(&s.on, "layer-metrics", false, "also export each layer's state there, with its name and namespace")
	f.DurationVar(&s.interval, "layer-metrics-interval", 5*time.Minute, "pause between the passes that read it")
	f.IntVar(&s.limit, "layer-metrics-limit", 2000, "most layers to export")
}

func (s *Settings) checkLayerMetrics() error {
	switch l := s.layerMetrics; {
	case l.on && s.metricsListen == "":
		return errors.New("--layer-metrics: no metrics are served; give --metrics-listen too, such as :9090")
	case l.interval < time.Second:
		return errors.New("--layer-metrics-interval: set at least 1s")
	case l.limit < 1 || l.limit > 100_000:
		return errors.New("--layer-metrics-limit: set between 1 and 100000")
	}
	return nil
}

// watch keeps the layers' gauges current until ctx ends.
func (s layerMetricsSettings) watch(ctx context.Context, v *views.Views, room *limits.Limits, gauges *metrics.Layers, log *slog.Logger) {
	ctx = room.For(ctx, limits.Owner{Name: "planstore:layer-metrics"})
	for {
		err := parallel.Safely(func() error {
			pass, err := readLayers(ctx, v, s.limit)
			if err != nil {
				return err
			}
			if pass.Truncated {
				log.Warn("some layers have no metrics; raise --layer-metrics-limit", "limit", s.limit)
			}
			gauges.Succeeded(pass)
			return nil
		})()
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot read the layers, so their metrics keep their last values", "error", err)
			gauges.Failed()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.interval):
		}
	}
}

// A namespaceCursor is how far a pass has read in a namespace.
type namespaceCursor struct {
	namespace artifact.Namespace
	cursor    string
}

// readLayers reads at most limit layers. The namespaces take turns, so that one
// with very many layers cannot push the others out of the metrics.
func readLayers(ctx context.Context, v *views.Views, limit int) (metrics.Pass, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	pass := metrics.Pass{Start: time.Now()}
	ctx, release, err := limits.Scan(ctx)
	if err != nil {
		return pass, err
	}
	defer release()

	everyone := func(context.Context, artifact.Namespace) (bool, error) { return true, nil }
	namespaces, err := v.Namespaces(ctx, views.Paging{Limit: limit}, everyone)
	if err != nil {
		return pass, fmt.Errorf("listing namespaces: %w", err)
	}
	var queue []namespaceCursor
	for _, item := range namespaces.Items {
		ns, err := artifact.ParseNamespace(item.Name)
		if err != nil {
			return pass, err
		}
		queue = append(queue, namespaceCursor{namespace: ns})
	}
	for len(queue) > 0 && len(pass.Layers) < limit {
		share := (limit - len(pass.Layers)) / len(queue)
		next := queue[0]
		queue = queue[1:]
		page, err := v.Status(ctx, next.namespace, api.AllLayers, views.Paging{Limit: min(max(share, 1), passPage), Cursor: next.cursor})
		if err != nil {
			return pass, fmt.Errorf("namespace %s: %w", next.namespace, err)
		}
		pass.Layers = append(pass.Layers, page.Items...)
		if page.NextCursor != "" {
			queue = append(queue, namespaceCursor{next.namespace, page.NextCursor})
		}
	}
	pass.End = time.Now()
	pass.Truncated = len(queue) > 0 || namespaces.NextCursor != ""
	return pass, nil
}

// pagesURL is where the layers' pages are, or empty if people have no address for them.
func (s *Settings) pagesURL() string {
	if !s.people.ui || s.people.publicURL == "" {
		return ""
	}
	return s.people.publicURL + "/ui/"
}
