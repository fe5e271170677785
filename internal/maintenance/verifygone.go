package maintenance

import (
	"context"
	"fmt"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/pkg/api"
)

// An absent file is a mismatch where a record leaves no doubt that it was
// stored and nobody deleted it on purpose. Otherwise it is a warning.

func (v *verifier) warn(path, reason string) {
	v.job.report(api.Event{Type: api.EventWarning, Path: path, Reason: path + " " + reason})
}

// warnIfEmpty keeps a misspelt namespace, or the wrong bucket, from passing for a sound one.
func (v *verifier) warnIfEmpty() {
	totals := v.job.Totals()
	if totals.Runs+totals.Bundles+totals.Failed > 0 {
		return
	}
	reason := "the store holds nothing; check the server's --storage"
	if ns := v.job.Namespace; ns != nil {
		reason = fmt.Sprintf("namespace %s holds nothing; `planstore ls` lists those that hold runs", ns)
	}
	v.job.report(api.Event{Type: api.EventWarning, Reason: reason})
}

// goneLog looks for the log of an attempt whose record says that a command ran to its end.
func (v *verifier) goneLog(run *history.Run, attempt int, record *api.Record) {
	held := run.Files.Of(attempt)
	if record.ExitCode == nil || held.Has(artifact.RunLog) || held.Has(artifact.LogPiece) {
		return
	}
	log := run.ID(attempt, artifact.RunLog)
	// The tools never make or apply a plan in silence. Any other command may.
	if record.Tool == "" || len(record.SHA256) == 0 {
		v.warn(log.Key().String(), "is absent, though its record has an exit code; unless the command printed nothing or its output was never uploaded, restore it from a backup")
		return
	}
	v.suspect(run.Files, log, "it is absent, though its record says that "+record.Tool+" ran; restore it from a backup")
}

// gonePlan looks for the plan that an apply's record names.
func (v *verifier) gonePlan(ctx context.Context, apply artifact.ID, record *api.Record) error {
	name, err := apply.Run.Layer().Run(record.Plan.Run)
	if err != nil {
		return err
	}
	bin := artifact.ID{Run: name, Attempt: record.Plan.Attempt, Name: artifact.PlanBin}
	files, err := v.m.index.ListRun(ctx, name)
	if err != nil {
		return err
	}
	held := files.Of(bin.Attempt)
	fetched := record.SHA256[api.PlanBin] != ""
	if held.Has(artifact.PlanBin) || !fetched && held.HasAny(artifact.PlanFiles) {
		return nil
	}
	applier := fmt.Sprintf("the apply %s/%d", apply.Run.Name(), apply.Attempt)
	// The server deletes no single file, but `planstore rm` may have taken the whole plan.
	if !fetched || !held.HasAny(artifact.Anything) {
		v.warn(bin.Key().String(), "is absent, though "+applier+" names that plan; unless it was deleted on purpose or never uploaded, restore it from a backup")
		return nil
	}
	v.suspect(files, bin, "it is absent, though "+applier+" fetched it; restore it from a backup")
	return nil
}
