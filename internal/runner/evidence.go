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
	"os"
	"strings"

	"github.com/planstore/planstore/pkg/client"
)

// An inquiry gathers the evidence on one plan.
type inquiry struct {
	*Runner
	terms  Terms
	run    client.Run
	source client.PlanSource
	record client.Record // zero if the plan has none

	evidence
	digests map[client.Artifact]string // of what was fetched
	// oldServer is set if the server has no timeline.
	oldServer bool
}

// newInquiry finds the plan. It fails for an attempt that is no plan to apply.
func (r *Runner) newInquiry(ctx context.Context, terms Terms) (*inquiry, error) {
	run, attempt, err := r.findAttempt(ctx, terms.Plan)
	if err != nil {
		return nil, err
	}
	q := &inquiry{Runner: r, terms: terms, run: run, source: client.PlanSource{Run: run.Name, Attempt: attempt.Number}}
	q.plan = terms.Plan.At(run.Name, attempt.Number)
	if attempt.Record != nil {
		q.record = *attempt.Record
	}
	if q.record.Speculative {
		return nil, fmt.Errorf("%s is speculative; plan again without --speculative", q.plan)
	}
	if err := checkFinished(q.plan, attempt); err != nil {
		return nil, err
	}
	q.mocked = q.record.Mocked
	q.madeIn = q.record.Workspace
	q.checkPin(q.record.SHA256[client.PlanBin])
	return q, nil
}

// checkFinished accepts a plan that succeeded, and an attempt with no record.
func checkFinished(ref client.Ref, attempt client.Attempt) error {
	record := attempt.Record
	switch {
	case attempt.Error != "":
		return fmt.Errorf("the record of %s cannot be read: %s", ref, attempt.Error)
	case record == nil:
		return nil
	case record.Action != client.KindPlan:
		return fmt.Errorf("%s is an apply; name the run of a plan", ref)
	case record.State == client.Running:
		return fmt.Errorf("%s is still running; 'planstore wait %[1]s' waits for it", ref)
	case record.State != client.Succeeded:
		return fmt.Errorf("%s did not succeed: its state is %s; see 'planstore logs %[1]s', and plan again", ref, record.State)
	}
	return nil
}

// checkPin points to the attempt that has the pinned digest, as one does after
// a pipeline was run again.
func (q *inquiry) checkPin(digest string) {
	pin := q.terms.SHA256
	if pin == "" || digest == "" || digest == pin {
		return
	}
	advice := "review it again, and pin the new digest"
	for _, attempt := range q.run.Attempts {
		if attempt.Record != nil && attempt.Record.SHA256[client.PlanBin] == pin {
			advice = fmt.Sprintf("review it, or name %s, which has that digest", q.plan.At(q.run.Name, attempt.Number))
		}
	}
	q.mismatch = cmp.Or(q.mismatch, fmt.Sprintf("%s is not the plan that was reviewed: its SHA-256 is %s, not %s; %s", q.plan, digest, pin, advice))
}

// askServer learns what may change from one moment to the next.
func (q *inquiry) askServer(ctx context.Context) error {
	approval, err := q.API.Approval(ctx, q.plan)
	if err != nil && !isNoRoute(err) {
		return err
	}
	q.approval = approval
	q.standing, err = q.readStanding(ctx)
	if errors.Is(err, client.ErrForbidden) {
		q.standing = standing{unread: err.Error()}
		return nil
	}
	return err
}

func (q *inquiry) readStanding(ctx context.Context) (standing, error) {
	var s standing
	status, err := q.API.LayerStatus(ctx, q.plan.Namespace, q.plan.Layer)
	if err != nil {
		return s, err
	}
	latest := status.Plan
	switch {
	case latest == nil:
		s.unread = cmp.Or(status.Error, "the layer has no latest plan")
	case latest.Run != q.source.Run || latest.Attempt != q.source.Attempt:
		s.newer = &client.PlanSource{Run: latest.Run, Attempt: latest.Attempt}
	default:
		s.outdated = latest.Outdated
	}
	for _, running := range status.Running {
		record, err := q.API.Record(ctx, q.plan.At(running.Run, running.Attempt))
		if err != nil {
			return s, err
		}
		if record.Action == client.KindApply && record.State == client.Running {
			s.applying = &running
		}
	}

	for item, err := range q.API.Timeline(ctx, q.plan.Namespace, client.TimelineOptions{Layer: q.plan.Layer, Run: q.source.Run}) {
		if isNoRoute(err) {
			q.oldServer = true
			return q.standingByLastApply(s, status), nil
		}
		if err != nil {
			return s, err
		}
		if item.Attempt != q.source.Attempt {
			continue
		}
		q.hasChanges = q.hasChanges || item.HasChanges
		switch item.Standing {
		case client.StandingApplied:
			s.appliedBy = item.AppliedBy
		case client.StandingApplying:
			s.applying = item.AppliedBy
		case client.StandingSuperseded, client.StandingOutdated:
			s.outdated = s.newer == nil // A status that is incomplete may not know.
		}
		return s, nil
	}
	s.unread = "it is not in the layer's timeline"
	return s, nil
}

// standingByLastApply adds to s what a server with no timeline can tell.
func (q *inquiry) standingByLastApply(s standing, status client.LayerStatus) standing {
	last := status.LastApply
	if last == nil {
		return s
	}
	source := &client.PlanSource{Run: last.Run, Attempt: last.Attempt}
	ofThisPlan := last.Plan != nil && *last.Plan == q.source
	isLatest := status.Plan != nil && s.newer == nil
	switch {
	case ofThisPlan && last.State == client.Succeeded, isLatest && status.Plan.Applied:
		s.appliedBy = source
	case last.State == client.Running:
		s.applying = source
	case isLatest && !ofThisPlan && last.Time.After(status.Plan.Time):
		s.outdated = true
	}
	return s
}

// compareWithReviewed has the server compare the plan with Terms.SameAs.
func (q *inquiry) compareWithReviewed(ctx context.Context) error {
	other := q.terms.SameAs
	if other == (client.Ref{}) {
		return nil
	}
	run, attempt, err := q.findAttempt(ctx, other)
	var diff client.Diff
	if err == nil {
		other = other.At(run.Name, attempt.Number)
		err = checkFinished(other, attempt)
	}
	if err == nil && other == q.plan {
		err = errors.New("that is this very plan; name the one that was reviewed")
	}
	if err == nil {
		diff, err = q.API.DiffRefs(ctx, other, q.plan)
	}
	switch {
	case errors.Is(err, client.ErrUnavailable), ctx.Err() != nil:
		return err
	case err != nil:
		q.notSame = []string{"They cannot be compared: " + err.Error()}
	case diff.Verdict == "":
		q.notSame = []string{"The server is too old to compare hidden values and configurations; upgrade it."}
	case diff.Verdict != client.VerdictSame:
		q.notSame = append([]string{fmt.Sprintf("The verdict is %s.", diff.Verdict)}, diff.Reasons...)
	}
	return nil
}

// examineFiles saves plan.bin at planFile, and has the tool read it. args are
// those of the apply.
func (q *inquiry) examineFiles(ctx context.Context, s *stage, planFile string, args []string) error {
	file, err := os.OpenFile(planFile, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	q.digests = map[client.Artifact]string{}
	size, err := q.download(ctx, client.PlanBin, file)
	if err != nil {
		return err
	}
	var reviewed bytes.Buffer
	_, err = q.download(ctx, client.PlanJSON, &reviewed)
	switch {
	case errors.Is(err, client.ErrNotFound) && q.record.SHA256[client.PlanJSON] != "":
		q.mismatch = cmp.Or(q.mismatch, fmt.Sprintf("%s/plan.json was deleted after it was planned; plan again", q.plan))
	case errors.Is(err, client.ErrNotFound):
		q.uncompared = "there is none"
	case err != nil:
		return err
	}
	q.checkPin(q.digests[client.PlanBin])
	if q.mismatch != "" {
		return nil
	}

	q.madeIn = cmp.Or(savedWorkspace(io.NewSectionReader(file, 0, size)), q.madeIn)
	shown, err := s.tool.showJSON(ctx, planFile, call{s.tool, append([]string{"apply"}, args...)}.variables())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if c, seen := s.callOn(planFile); seen {
		q.selected = c.workspace()
	} else if err == nil {
		q.selected = s.tool.askWorkspace(ctx)
	}
	// A plan that cannot be read may do anything.
	q.hasChanges = q.hasChanges || err != nil || shown.Summary.HasChanges
	switch {
	case err != nil:
		q.uncompared = err.Error()
	case q.uncompared == "":
		q.mismatch = compareShown(q.plan, s.tool.name, reviewed.Bytes(), shown.JSON)
	}
	if s.tool.isTerragrunt() && q.record.Tool == "" {
		return q.searchLogForMocks(ctx)
	}
	return nil
}

// compareShown says how what the tool has shown differs from the stored plan.json.
func compareShown(plan client.Ref, tool string, stored, shown []byte) string {
	if bytes.Equal(stored, shown) {
		return ""
	}
	sections, err := differingSections(bytes.NewReader(stored), bytes.NewReader(shown))
	switch {
	case err != nil:
		return fmt.Sprintf("%s/plan.json is not what %s reads from plan.bin: %v; plan again", plan, tool, err)
	case len(sections) > 0:
		return fmt.Sprintf("%s reads another plan from %s/plan.bin than plan.json shows its reviewers: they differ in %.200s; find out who replaced it, and plan again",
			tool, plan, strings.Join(sections, ", "))
	}
	return ""
}

// searchLogForMocks is for a plan whose runner or server could not record them.
func (q *inquiry) searchLogForMocks(ctx context.Context) error {
	log, err := q.API.Get(ctx, q.plan, client.RunLog)
	if errors.Is(err, client.ErrNotFound) {
		q.Notef("Note: %s has no log, and no record that says whether it was made from mock outputs.", q.plan)
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	filter := &logFilter{out: io.Discard}
	_, err = io.Copy(filter, log)
	q.mocked = q.mocked || filter.mocked.Load()
	return err
}

// download writes one of the plan's files to w, and checks it against the record.
func (q *inquiry) download(ctx context.Context, name client.Artifact, w io.Writer) (int64, error) {
	d, err := q.API.Get(ctx, q.plan, name)
	if err != nil {
		return 0, err
	}
	defer d.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), d)
	if err != nil {
		return 0, fmt.Errorf("cannot fetch %s/%s: %w", q.plan, name, err)
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	q.digests[name] = digest
	if want := q.record.SHA256[name]; want != "" && digest != want {
		q.mismatch = cmp.Or(q.mismatch, fmt.Sprintf("%s/%s was replaced after it was planned: its SHA-256 is %s, and its record says %s; plan again", q.plan, name, digest, want))
	}
	return size, nil
}
