package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

// The tabs of a run's page.
const (
	planTab = "plan"
	textTab = "text"
	logTab  = "log"
)

// maxAttemptLinks is how many of a run's newest attempts its page links to.
const maxAttemptLinks = 20

type runView struct {
	// Ref names the attempt exactly.
	Ref     ref
	Run     api.Run
	Attempt api.Attempt
	// Row is what the timeline says of the attempt. Where Unplaced says why it
	// could not be asked, Row has only what the record says.
	Row      attemptRow
	Unplaced *trouble
	// Latest leads from a superseded plan to the one that counts.
	Latest string
	// AppliedInferred is set when the apply that took this plan has no record.
	AppliedInferred bool

	// Summary is that of the attempt's own plan.
	Summary  *api.Summary
	Warnings []string
	Approval *approvalView

	// Newer leads to the latest attempt, if this is not it.
	Newer    *link
	Tab      string
	Tabs     []link
	Attempts []attemptLink
	// MayReadRaw is set for a reader who may have the files unmasked.
	MayReadRaw bool

	// One of these is the body. Withheld stands for a text that cannot be masked.
	Changes  *changesView
	Text     *textView
	Withheld bool
	Trouble  *trouble
}

type attemptLink struct {
	link
	Outcome outcome
}

func fileOf(attempt api.Attempt, name api.Artifact) (api.ArtifactInfo, bool) {
	i := slices.IndexFunc(attempt.Artifacts, func(a api.ArtifactInfo) bool { return a.Name == name })
	if i < 0 {
		return api.ArtifactInfo{}, false
	}
	return attempt.Artifacts[i], true
}

// Has reports whether the attempt holds a file.
func (r *runView) Has(name api.Artifact) bool {
	_, ok := fileOf(r.Attempt, name)
	return ok
}

// TabURL names the attempt, which the page's own address may not.
func (r *runView) TabURL(tab string) string { return withQuery(r.Ref.Page(), "tab", tab) }

// MayGoOn reports whether the attempt is running, or is lost and may come back.
func (r *runView) MayGoOn() bool { return r.Row.State == api.Running || r.Row.State == api.Lost }

// WentWrong reports whether the attempt stopped short, so that its log has the cause.
func (r *runView) WentWrong() bool {
	return r.Row.State == api.Failed || r.Row.State == api.Lost || r.Summary != nil && r.Summary.Errored
}

// Digest is that of the plan.bin which the attempt made or applied, if it is recorded.
func (r *runView) Digest() string { return r.Attempt.Record.SHA256[api.PlanBin] }

// totals are those of the attempt's own plan or else, for an apply, of its plan as that was then.
func (r *runView) totals() *api.Summary {
	if r.Summary != nil || !r.Row.IsApply() || r.Row.Counts == nil {
		return r.Summary
	}
	return &api.Summary{Counts: *r.Row.Counts, HasChanges: r.Row.HasChanges, Errored: r.Row.Errored}
}

// Headline gives the totals, if they are known.
func (r *runView) Headline() string {
	if totals := r.totals(); totals != nil {
		return render.Headline(*totals)
	}
	return ""
}

// Bar draws the totals, unless they are not what happened or will.
func (r *runView) Bar() []segment {
	totals := r.totals()
	if totals == nil || r.WentWrong() || r.Row.State == api.Refused {
		return nil
	}
	return barOf(*totals)
}

// CompareURL is for an attempt that holds a plan.
func (r *runView) CompareURL() string {
	return withQuery(compareURL(r.Ref), "to", r.Ref.Run+"/"+r.Ref.Attempt)
}

// CommitURL leads to the review of every plan of the attempt's commit, if there can be one.
func (r *runView) CommitURL() string {
	const shortest = 7
	if record := r.Attempt.Record; record != nil && len(record.Commit) >= shortest {
		return commitURL(r.Ref, record.Commit)
	}
	return ""
}

// AppliedBy is the apply that has taken this plan, for a Row that names one.
func (r *runView) AppliedBy() ref { return r.Ref.source(*r.Row.AppliedBy) }

// ApplyCommand is empty unless this is the plan to apply.
func (r *runView) ApplyCommand() string {
	s := r.Summary
	sound := s != nil && s.HasChanges && !s.Replaced && r.Has(api.PlanBin) && r.Attempt.Error == "" && !r.WentWrong()
	if !sound || r.Row.Standing != api.StandingCurrent || r.Approval != nil && r.Approval.State == api.Rejected {
		return ""
	}
	return render.ApplyCommand(r.Ref.String(), *cmp.Or(r.Attempt.Record, &api.Record{}))
}

type fileLink struct {
	api.ArtifactInfo
	// URL is empty if the API would not give the reader the file. Held is set if that is for want of approval.
	URL  string
	Held bool
}

// Files lists what the attempt holds.
func (r *runView) Files() (files []fileLink) {
	for _, info := range r.Attempt.Artifacts {
		file := fileLink{ArtifactInfo: info}
		file.Held = info.Name == api.PlanBin && r.Approval != nil && !r.Approval.State.Allows()
		if info.Error == "" && !file.Held && (info.Name == api.ShortDiff || r.MayReadRaw) {
			file.URL = fileURL(r.Ref, info.Name)
		}
		files = append(files, file)
	}
	return files
}

func (v *visit) run() error { return v.showRun(v.keptDraft()) }

// showRun takes the review that the reader has typed but not got through, if there is one.
func (v *visit) showRun(unsent *draft) error {
	view := &runView{MayReadRaw: v.may("get", "artifacts")}
	if err := v.api.decode(v.ctx, v.at.Of(v.at.Run).route(), &view.Run); err != nil {
		return err
	}
	if v.at.Run == api.Latest {
		// The address that a reviewer passes on must go on meaning this run.
		v.at.Run = view.Run.Name
		return v.redirect(withQuery(v.at.Page() + "?" + v.r.URL.RawQuery))
	}
	if err := v.pickAttempt(view); err != nil {
		return err
	}
	v.placeAttempts(view)
	if v.param("tab") == planTab && view.Row.PlanURL() != "" && !view.Has(api.PlanJSON) {
		return v.redirect(view.Row.PlanURL())
	}
	v.readStanding(view)
	// The digest is read before the plan, so that it never covers a newer plan than the one shown.
	view.Approval = v.readApproval(view, unsent)
	summaryErr := v.readSummary(view)
	v.pickTab(view)

	status := http.StatusOK
	if err := v.readTab(view, summaryErr); err != nil {
		view.Trouble = v.explain(err)
		status = view.Trouble.Status
	}
	if unsent != nil && unsent.Trouble != nil {
		status = unsent.Trouble.Status
	}
	return v.show(status, "run", frame{Title: view.Run.Name + " · " + v.at.layer().String(), Crumbs: v.at.crumbs()}, view)
}

func (v *visit) pickAttempt(view *runView) error {
	latest := view.Run.LatestAttempt
	number := latest
	if text := cmp.Or(v.at.Attempt, api.Latest); text != api.Latest {
		var err error
		number, err = strconv.Atoi(text)
		if err != nil {
			return refusal(http.StatusBadRequest, "the attempt is %.20q; give its number", text)
		}
	}
	i := slices.IndexFunc(view.Run.Attempts, func(a api.Attempt) bool { return a.Number == number })
	if i < 0 {
		return refusal(http.StatusNotFound, "the run %s has no attempt %d; its latest is %d", view.Run.Name, number, latest)
	}
	view.Ref = v.at.At(number)
	view.Attempt = view.Run.Attempts[i]
	if latest > number {
		view.Newer = &link{Text: "attempt " + strconv.Itoa(latest), URL: v.at.At(latest).Page()}
	}
	return nil
}

// placeAttempts asks the timeline about the run. A reader who may get runs but
// not list them does without.
func (v *visit) placeAttempts(view *runView) {
	placed := map[int]api.TimelineItem{}
	for item, err := range v.timeline("run", view.Run.Name) {
		if err != nil {
			view.Unplaced = v.explain(err)
			break
		}
		placed[item.Attempt] = item
	}
	attempts := view.Run.Attempts
	for i, a := range slices.Backward(attempts) {
		item, ok := placed[a.Number]
		if !ok {
			item = asRecorded(view.Run, a)
		} else if a.Record != nil && item.State != api.Refused {
			// The attempt may have ended since its files were listed, and the page is of those.
			item.State = a.Record.State
		}
		current := a.Number == view.Attempt.Number
		if current {
			view.Row = rowOf(v.at, item)
		}
		if len(attempts) > 1 && (current || len(attempts)-i <= maxAttemptLinks) {
			view.Attempts = append(view.Attempts, attemptLink{link{"Attempt " + strconv.Itoa(a.Number), v.at.At(a.Number).Page(), current}, outcomeOf(item)})
		}
	}
}

// readStanding adds what a plan's standing leads to. The page can do without.
func (v *visit) readStanding(view *runView) {
	switch row := view.Row; {
	case row.Standing == api.StandingSuperseded:
		view.Latest = v.at.LayerPage()
		if status, _ := v.status(); status != nil && status.Plan != nil {
			view.Latest = v.at.Of(status.Plan.Run).At(status.Plan.Attempt).Page()
		}
	case row.Standing == api.StandingApplied && row.AppliedBy != nil:
		view.AppliedInferred = true
		for item, err := range v.timeline("run", row.AppliedBy.Run) {
			if err == nil && item.Attempt == row.AppliedBy.Attempt {
				view.AppliedInferred = item.Inferred
			}
		}
	}
}

// asRecorded describes an attempt by its record alone, and infers nothing.
func asRecorded(run api.Run, a api.Attempt) api.TimelineItem {
	item := api.TimelineItem{Run: run.Name, Attempt: a.Number, Time: run.Time, Record: a.Record, Error: a.Error}
	if a.Record != nil {
		item.Action = a.Record.Action
		item.State = a.Record.State
	}
	return item
}

// readSummary fills in what the head of the page says of the attempt's own plan.
func (v *visit) readSummary(view *runView) error {
	if !view.Has(api.PlanJSON) {
		return nil
	}
	var summary api.Summary
	if err := v.api.decode(v.ctx, view.Ref.route()+"/summary", &summary); err != nil {
		view.Row.Error = v.explain(err).Detail
		return err
	}
	view.Summary = &summary
	head := summary
	head.Resources = nil // only the warnings are wanted here
	view.Warnings = render.NewPlan(head, nil).Warnings
	if record := view.Attempt.Record; record != nil && record.Mocked {
		view.Warnings = append(view.Warnings, render.MockedWarning)
	}
	return nil
}

// pickTab takes the tab asked for if the attempt has it. It may have none.
func (v *visit) pickTab(view *runView) {
	var tabs []string
	if view.Has(api.PlanJSON) {
		tabs = append(tabs, planTab)
	}
	if view.Has(api.PrettyPlan) {
		tabs = append(tabs, textTab)
	}
	if view.Has(api.RunLog) || view.MayGoOn() {
		tabs = append(tabs, logTab)
	}
	preferred := []string{v.param("tab")}
	if cmp.Or(v.param("item"), v.param("address"), v.param("action")) != "" {
		preferred = append(preferred, planTab)
	}
	if view.MayGoOn() || view.WentWrong() {
		preferred = append(preferred, logTab)
	}
	preferred = append(preferred, tabs...)
	if i := slices.IndexFunc(preferred, func(tab string) bool { return slices.Contains(tabs, tab) }); i >= 0 {
		view.Tab = preferred[i]
	}
	titles := map[string]string{planTab: "Changes", textTab: "Plan as text", logTab: "Log"}
	for _, tab := range tabs {
		view.Tabs = append(view.Tabs, link{titles[tab], view.TabURL(tab), tab == view.Tab})
	}
}

func (v *visit) readTab(view *runView, summaryErr error) (err error) {
	switch view.Tab {
	case planTab:
		if summaryErr != nil {
			return summaryErr
		}
		view.Changes, err = v.planChanges(view.Ref, *view.Summary)
		return err
	case textTab:
		view.Text, err = v.readText(view, api.PrettyPlan)
	case logTab:
		view.Text, err = v.readText(view, api.RunLog)
	}
	// The API refuses a viewer a masked text only when it does not know all that to mask.
	if errors.Is(err, api.ErrForbidden) && !v.wantsRaw() && v.may("get", "views") {
		view.Withheld = true
		return nil
	}
	return err
}
