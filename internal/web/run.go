package web

import (
	"cmp"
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
	Action  api.Kind
	Outcome outcome

	// Summary is that of the attempt's own plan or, for an apply, of the one that its record names.
	Summary  *api.Summary
	Headline string
	Bar      []segment
	Applies  *ref
	Warnings []string
	// Standing relates a plan to the rest of its layer.
	Standing     *link
	ApplyCommand string
	CompareURL   string

	// Newer leads to the latest attempt, if this is not it.
	Newer    *link
	Tabs     []link
	Attempts []attemptLink
	Files    []fileLink
	// MayReadRaw is set for a reader who may have the files unmasked.
	MayReadRaw bool

	// One of these three is the body.
	Changes *changesView
	Text    *textView
	Trouble *trouble
}

type attemptLink struct {
	link
	Outcome outcome
}

type fileLink struct {
	api.ArtifactInfo
	// URL is empty if the reader may not have the file.
	URL string
}

func fileOf(attempt api.Attempt, name api.Artifact) (api.ArtifactInfo, bool) {
	i := slices.IndexFunc(attempt.Artifacts, func(a api.ArtifactInfo) bool { return a.Name == name })
	if i < 0 {
		return api.ArtifactInfo{}, false
	}
	return attempt.Artifacts[i], true
}

func (r *runView) has(name api.Artifact) bool {
	_, ok := fileOf(r.Attempt, name)
	return ok
}

func (r *runView) tabURL(tab string) string { return withQuery(r.Ref.Page(), "tab", tab) }

func (r *runView) wentWrong() bool { return asRun(r.Attempt).Kind == api.KindFailed }

// Digest is that of the plan.bin which the attempt made or applied, if it is recorded.
func (r *runView) Digest() string { return r.Attempt.Record.SHA256[api.PlanBin] }

// mayGoOn reports whether the attempt is running, or is lost and may come back.
func (r *runView) mayGoOn() bool {
	record := r.Attempt.Record
	return record != nil && (record.State == api.Running || record.State == api.Lost)
}

// asRun describes one attempt as the API would a run that had no other.
func asRun(attempt api.Attempt) api.Run {
	run := api.Run{Kind: api.KindFailed, Record: attempt.Record, Error: attempt.Error}
	for _, a := range attempt.Artifacts {
		switch {
		case a.Name == api.ShortDiff && run.Kind == api.KindFailed:
			run.Kind = api.KindApply
		case a.Name != api.ShortDiff && a.Name != api.RunLog:
			run.Kind = api.KindPlan
		}
	}
	if r := attempt.Record; r != nil {
		if run.Kind = r.Action; r.State == api.Failed || r.State == api.Lost {
			run.Kind = api.KindFailed
		}
	}
	return run
}

func (v *visit) run() error {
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
	run := asRun(view.Attempt)
	view.Action = actionOf(run)
	if record := run.Record; record != nil && record.Plan != nil {
		view.Applies = new(v.at.source(*record.Plan))
	}
	if v.param("tab") == planTab && view.Action == api.KindApply && !view.has(api.PlanJSON) {
		return v.goToPlanOf(view)
	}

	summaryErr := v.readSummary(view)
	if view.has(api.PlanJSON) {
		run.Plan = &api.PlanBrief{Error: "unreadable"}
		if s := view.Summary; s != nil {
			run.Plan = &api.PlanBrief{HasChanges: s.HasChanges, Errored: s.Errored, Drifted: s.Drifted}
		}
	}
	view.Outcome = outcomeOf(run)
	v.listFiles(view)

	var err error
	switch tab := v.pickTab(view); {
	case tab == planTab && summaryErr == nil:
		view.Changes, err = v.planChanges(view.Ref, *view.Summary)
	case tab == planTab:
		err = summaryErr
	case tab == textTab:
		view.Text, err = v.readText(view, api.PrettyPlan)
	case tab == logTab:
		view.Text, err = v.readText(view, api.RunLog)
	}
	status := http.StatusOK
	if err != nil {
		view.Trouble = v.explain(err)
		status = view.Trouble.Status
	}
	return v.show(status, "run", frame{Title: view.Run.Name + " · " + v.at.layer().String(), Crumbs: v.at.crumbs()}, view)
}

func (v *visit) pickAttempt(view *runView) error {
	number := view.Run.LatestAttempt
	if text := cmp.Or(v.at.Attempt, api.Latest); text != api.Latest {
		var err error
		if number, err = strconv.Atoi(text); err != nil {
			return refusal(http.StatusBadRequest, "the attempt is %.20q; give its number", text)
		}
	}
	attempts := view.Run.Attempts
	at := slices.IndexFunc(attempts, func(a api.Attempt) bool { return a.Number == number })
	if at < 0 {
		return refusal(http.StatusNotFound, "the run %s has no attempt %d; its latest is %d", view.Run.Name, number, view.Run.LatestAttempt)
	}
	view.Ref, view.Attempt = v.at.At(number), attempts[at]
	if latest := view.Run.LatestAttempt; latest > number {
		view.Newer = &link{Text: "attempt " + strconv.Itoa(latest), URL: v.at.At(latest).Page()}
	}
	for i, a := range slices.Backward(attempts) {
		if len(attempts) > 1 && (i == at || len(attempts)-i <= maxAttemptLinks) {
			view.Attempts = append(view.Attempts, attemptLink{link{"Attempt " + strconv.Itoa(a.Number), v.at.At(a.Number).Page(), i == at}, outcomeOf(asRun(a))})
		}
	}
	return nil
}

func (v *visit) goToPlanOf(view *runView) error {
	if view.Applies != nil {
		return v.redirect(view.Applies.Page())
	}
	plan, err := v.planBefore(view.Run.Name)
	if err != nil {
		return err
	}
	return v.redirect(plan.Page())
}

// readSummary fills in what the head of the page says of the plan.
func (v *visit) readSummary(view *runView) error {
	of, own := view.Ref, view.has(api.PlanJSON)
	if !own && view.Applies == nil {
		return nil
	} else if !own {
		of = *view.Applies
	}
	var summary api.Summary
	if err := v.api.decode(v.ctx, of.route()+"/summary", &summary); err != nil {
		return err
	}
	head := summary
	head.Resources = nil // only the warnings are wanted here
	view.Summary, view.Headline, view.Bar, view.Warnings = &summary, render.Headline(summary), barOf(summary), render.NewPlan(head, nil).Warnings
	if !own {
		return nil
	}

	view.CompareURL = withQuery(compareURL(v.at), "to", view.Ref.Run+"/"+view.Ref.Attempt)
	record := view.Attempt.Record
	if speculative(record) {
		return nil
	}
	applied := false
	// A reader who may get runs but not list them does without this.
	if status, _ := v.status(); status != nil && status.Plan != nil {
		switch latest := v.at.Of(status.Plan.Run).At(status.Plan.Attempt); {
		case latest != view.Ref:
			view.Standing = &link{Text: "This is not the layer's latest plan.", URL: latest.Page()}
		case status.Plan.Inferred && status.Plan.Applied:
			view.Standing, applied = &link{Text: "An apply followed this plan, so it is inferred to be applied.", URL: v.at.layer().Page(), Current: true}, true
		case status.Plan.Applied:
			view.Standing, applied = &link{Text: "This plan has been applied.", URL: v.at.layer().Page(), Current: true}, true
		}
	}
	finished := view.Attempt.Error == "" && (record == nil || record.State == api.Succeeded)
	if finished && !applied && summary.HasChanges && !summary.Errored && !summary.Replaced && view.has(api.PlanBin) {
		view.ApplyCommand = "planstore apply " + view.Ref.String()
		if summary.SHA256 != "" {
			view.ApplyCommand += " --sha256 " + summary.SHA256
		}
	}
	return nil
}

// pickTab returns the tab asked for if the attempt has it, and else its first. It may have none.
func (v *visit) pickTab(view *runView) string {
	var tabs []string
	if view.has(api.PlanJSON) {
		tabs = append(tabs, planTab)
	}
	if view.has(api.PrettyPlan) {
		tabs = append(tabs, textTab)
	}
	if view.has(api.RunLog) || view.mayGoOn() {
		tabs = append(tabs, logTab)
	}
	current := v.param("tab")
	switch {
	case slices.Contains(tabs, current):
	case view.mayGoOn():
		current = logTab
	case len(tabs) > 0:
		current = tabs[0]
	default:
		return ""
	}
	titles := map[string]string{planTab: "Changes", textTab: "Plan as text", logTab: "Log"}
	for _, tab := range tabs {
		view.Tabs = append(view.Tabs, link{titles[tab], withQuery(view.Ref.Page(), "tab", tab), tab == current})
	}
	return current
}

func (v *visit) listFiles(view *runView) {
	for _, info := range view.Attempt.Artifacts {
		file := fileLink{ArtifactInfo: info}
		if info.Error == "" && (info.Name == api.ShortDiff || view.MayReadRaw) {
			file.URL = fileURL(view.Ref, info.Name)
		}
		view.Files = append(view.Files, file)
	}
}

// A segment is one part of the bar of counts. X and Width are percentages.
type segment struct {
	Tone     render.Tone
	X, Width float64
}

// barOf gives every kind of change a visible share, so that one destroy shows among 20,000 creates.
func barOf(s api.Summary) (bar []segment) {
	const least = 3.0
	tones := []render.Tone{render.ToneDestroy, render.ToneReplace, render.ToneUpdate, render.ToneCreate, render.ToneInfo}
	counts := []int{s.Destroy, s.Forget + s.Invoke, s.Change, s.Add, s.Import + s.Move}
	total, shared := 0, 100.0
	for _, n := range counts {
		if total += n; n > 0 {
			shared -= least
		}
	}
	x := 0.0
	for i, n := range counts {
		if n > 0 {
			width := least + shared*float64(n)/float64(total)
			bar, x = append(bar, segment{tones[i], x, width}), x+width
		}
	}
	return bar
}
