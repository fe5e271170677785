package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/pkg/api"
)

const (
	defaultMinAge = "1d"
	maxPattern    = 253
	// progressEvery also keeps proxies from closing a quiet stream.
	progressEvery = time.Second

	oldBundlesWarning = "Burrito 0.9 to 0.12 run a layer at the last commit that touched it, and wait for ever if its bundle is gone; delete old bundles only with Burrito 0.13 or later"
)

func (s *Server) gc(r *request) error {
	o := options{r: r}
	policy := retention.Policy{
		OlderThan:       o.duration("olderThan", "30d"),
		KeepPlans:       o.count("keepPlans", "10"),
		KeepApplies:     o.count("keepApplies", "all"),
		KeepFailed:      o.count("keepFailed", "10"),
		IncludeImported: o.flag("includeImported"),
		IdleLayers:      o.duration("idleLayers", "0s"),
		LayerPattern:    o.text("layerPattern", ""),
	}
	age := o.duration("oldBundles", "0s")
	if r.query.Has("oldBundles") {
		policy.OldBundles = &age
	}
	if _, err := path.Match(policy.LayerPattern, ""); err != nil || len(policy.LayerPattern) > maxPattern {
		o.fail("layerPattern", fmt.Sprintf("must be a glob such as *-pr-* of at most %d bytes", maxPattern))
	}
	if r.query.Has("idleLayers") != r.query.Has("layerPattern") {
		o.err = badRequest("idleLayers and layerPattern go together; give both, with * as the pattern for every layer")
	}
	return s.runJob(r, "gc", &o, o.flag("dryRun"), func(ctx context.Context, job *maintenance.Job) error {
		if policy.OldBundles != nil {
			job.Report(api.Event{Type: api.EventWarning, Reason: oldBundlesWarning})
		}
		return s.core.Maintenance.GC(ctx, job, policy)
	})
}

func (s *Server) reindex(r *request) error {
	return s.runJob(r, "reindex", &options{r: r}, false, s.core.Maintenance.Reindex)
}

func (s *Server) rewrite(r *request) error {
	o := options{r: r}
	minAge := o.duration("minAge", defaultMinAge)
	rewrite := s.core.Maintenance.Rewrite
	if o.flag("addDigests") {
		rewrite = s.core.Maintenance.RewriteAddingDigests
	}
	return s.runJob(r, "rewrite", &o, o.flag("dryRun"), func(ctx context.Context, job *maintenance.Job) error {
		return rewrite(ctx, job, minAge)
	})
}

func (s *Server) verify(r *request) error {
	return s.runJob(r, "verify", &options{r: r}, false, func(ctx context.Context, job *maintenance.Job) error {
		send := job.Report
		job.Report = func(e api.Event) {
			if e.Type == api.EventFinding {
				s.cfg.Metrics.Found(e.Finding)
			}
			send(e)
		}
		err := s.core.Maintenance.Verify(ctx, job)
		if err == nil && job.Namespace == nil && job.Totals().Failed == 0 {
			s.cfg.Metrics.Verified()
		}
		return err
	})
}

func (s *Server) usage(r *request) error {
	return s.runJob(r, "usage", &options{r: r}, false, s.core.Maintenance.Usage)
}

// deleteNamespace needs both permissions: whoever may delete runs has never been able to delete bundles.
func (s *Server) deleteNamespace(r *request) error {
	r.action = "delete"
	ns, err := s.namespace(r, auth.DeleteRuns)
	if err == nil {
		err = s.cfg.Policy.Require(r.ctx, r.caller, ns.String(), auth.Maintain)
	}
	if err != nil {
		return err
	}
	return deleteWith(r, func() error { return s.core.Maintenance.DeleteNamespace(r.ctx, ns) })
}

// runJob checks the request, then streams a job's events until it ends or the caller leaves.
func (s *Server) runJob(r *request, action string, o *options, dryRun bool, run func(context.Context, *maintenance.Job) error) error {
	r.action = action
	job := &maintenance.Job{DryRun: dryRun}
	if r.query.Has("namespace") {
		ns, err := s.namespace(r, auth.Maintain)
		if err != nil {
			return err
		}
		job.Namespace = &ns
	} else if err := s.cfg.Policy.Require(r.ctx, r.caller, "", auth.Maintain); err != nil {
		return err
	}
	if err := cmp.Or(o.err, r.onlyParams(append(o.known, "namespace")...)); err != nil {
		return err
	}
	if n, _ := r.body.Read(make([]byte, 1)); n > 0 {
		return badRequest("this route takes no body; give its options in the query")
	}

	ctx, cancel := s.jobContext(r)
	defer cancel()
	res := r.Response()
	res.Header().Set("Content-Type", "application/x-ndjson")
	var mu sync.Mutex
	encoder := json.NewEncoder(res)
	conn := http.NewResponseController(res.Writer)
	send := func(e api.Event) {
		mu.Lock()
		defer mu.Unlock()
		if encoder.Encode(e) != nil || conn.Flush() != nil {
			cancel()
		}
	}
	job.Report = func(e api.Event) {
		if e.Type == api.EventDelete && !dryRun {
			s.logAlways(r, slog.LevelInfo, "audit", slog.String("action", "delete"), slog.String("caller", r.caller.Name),
				slog.String("target", e.Path), slog.String("reason", e.Reason), slog.String("request_id", r.id))
		}
		send(e)
	}

	done := make(chan error, 1)
	go func() { done <- s.recovering(r, func() error { return run(ctx, job) }) }()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		send(api.Event{Type: api.EventProgress, Totals: new(job.Totals())})
		select {
		case <-ticker.C:
		case err := <-done:
			last := api.Event{Type: api.EventResult, Totals: new(job.Totals())}
			if err != nil {
				last.Type = api.EventError
				last.Reason = s.whyStopped(err)
				s.cfg.Log.Error(action+" stopped early", "request_id", r.id, "error", last.Reason)
			}
			send(last)
			return nil
		}
	}
}

// jobContext ends when the caller leaves or the server drains: a job can simply be run again.
func (s *Server) jobContext(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.ctx)
	stop := context.AfterFunc(s.serving, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (s *Server) whyStopped(err error) string {
	if s.serving.Err() != nil {
		return "the server is shutting down; run the job again"
	}
	return oneLine(err.Error()) + "; run the job again once that is mended"
}
