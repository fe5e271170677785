package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// A Saved is a plan that was made without planstore.
type Saved struct {
	Shown
	Plan *io.SectionReader
	// Log may be nil.
	Log *io.SectionReader
	// Vars are the -var and -var-file arguments that it was made with, if known.
	Vars []string
}

// Push stores a saved plan as Plan would. A job that names no attempt takes
// attempt 0, or the next free one if that is running or may not be replaced.
func (r *Runner) Push(ctx context.Context, job Job, saved Saved) (Planned, error) {
	job.Record.Action = client.KindPlan
	job.Record.Tool = fit(api.MaxTool, saved.tool.name)
	first := job
	first.Ref.Attempt = cmp.Or(job.Ref.Attempt, "0")
	var replaced string // the digest of the plan in the first attempt
	placeFirst := r.placerWarning(first, func(ctx context.Context, ref client.Ref) {
		if old, err := r.API.Stat(ctx, ref, client.PlanBin); err == nil {
			replaced = cmp.Or(old.SHA256, "unknown")
		}
	})
	a := r.newAttempt(ctx, func(ctx context.Context, least int) (slot, error) {
		movable := job.Ref.Attempt == ""
		if least == 0 {
			found, err := placeFirst(ctx, 0)
			found.movable = movable
			if !movable || !errors.Is(err, client.ErrAttemptTaken) {
				return found, err
			}
		}
		return r.placer(job)(ctx, least)
	})
	defer a.close()
	a.uploadOnly = true
	// After a signal to stop, only the record of that is worth a moment.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, a.cancel) })()

	logs, mocked, err := saved.filterLog()
	if err != nil {
		return Planned{}, err
	}
	a.filter.mocked.Store(mocked || saved.mocked)
	state := client.Succeeded
	if saved.Summary.Errored {
		state = client.Failed
	}
	digest, err := digestOf(saved.Plan)
	if err != nil {
		return Planned{}, err
	}

	err = a.announce(ctx)
	recordless := isNoRoute(err) && !job.Record.Speculative
	if err != nil && !recordless {
		return Planned{}, err
	}
	if a.slot.Ref == first.Ref && replaced != "" && replaced != digest {
		r.Notef("Warning: this replaces a different plan at %s (SHA-256 %s), which may have been reviewed. To keep both, name another attempt.", first.Ref, replaced)
	}
	var planned Planned
	if recordless {
		r.Notef("Note: no record is stored: %v", err)
		planned = Planned{Outcome: Outcome{Ref: first.Ref, State: state}, ShortDiff: saved.ShortDiff(state), SHA256: digest, HasChanges: saved.Summary.HasChanges}
		err = r.uploadAll(ctx, first.Ref, append(saved.files(state, saved.Plan), logs...))
	} else {
		planned, err = a.endPlan(state, nil, saved.Shown, saved.Plan, logs...)
	}
	if err != nil {
		return Planned{}, fmt.Errorf("%s is incomplete, so push it again: %w", a.slot.Ref, err)
	}
	return planned, nil
}

// filterLog returns the log as it is to be stored, if there is one, and whether
// it tells of mock outputs.
func (s Saved) filterLog() (logs []File, mocked bool, err error) {
	if s.Log == nil {
		return nil, false, nil
	}
	var masked bytes.Buffer
	filter := &logFilter{out: &masked}
	filter.learn(call{s.tool, append([]string{"plan"}, s.Vars...)})
	log := File{client.RunLog, s.Log}
	if filter.masker == nil {
		filter.out = io.Discard // It goes as it is, and need not be held in memory.
	}
	if _, err := io.Copy(filter, io.NewSectionReader(s.Log, 0, s.Log.Size())); err != nil {
		return nil, false, fmt.Errorf("cannot read the log: %w", err)
	}
	if filter.masker != nil {
		filter.flush()
		log = inMemory(client.RunLog, masked.Bytes())
	}
	return []File{log}, filter.mocked.Load(), nil
}

func (r *Runner) uploadAll(ctx context.Context, ref client.Ref, files []File) error {
	for _, file := range files {
		if _, err := r.upload(ctx, ref, file); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func digestOf(content *io.SectionReader) (string, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return "", fmt.Errorf("cannot read the plan: %w", err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
