package web

import (
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// bodyBudget is how many bytes of diffs or log lines one page holds. With the
// rest of the page, that stays under 1 MiB.
const bodyBudget = 600 << 10

// weight is at least how many bytes text takes once it is escaped.
func weight(text string) int {
	n := len(text)
	for i := range len(text) {
		switch text[i] {
		case '<', '>', '&', '"', '\'', '+':
			n += 4
		}
	}
	return n
}

// clip makes a tenant's text fit to show in at most limit characters. Escaping
// it is left to the template.
func clip(limit int, text string) string {
	return render.Shorten(render.Printable(render.Shorten(text, limit)), limit)
}

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"clip":      clip,
		"comma":     func(n int) string { return humanize.Comma(int64(n)) },
		"count":     func(n int, noun string) string { return render.CountOf(int64(n), noun) },
		"size":      units.FormatSize,
		"ago":       ago,
		"iso":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"utc":       func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"took":      took,
		"name":      shortName,
		"commit":    func(commit string) string { return clip(24, render.ShortCommit(commit)) },
		"who":       func(by, actor, repository string) string { return clip(80, render.Who(by, actor, repository)) },
		"sentence":  sentence,
		"paragraph": paragraph,
		"phrases":   phrases,
	}
}

// took words how long an attempt ran, or has been running.
func took(r *api.Record) string {
	end := r.Finished
	if r.State == api.Running {
		end = time.Now()
	}
	if end.IsZero() || r.Started.IsZero() {
		return ""
	}
	if d := end.Sub(r.Started).Round(time.Second); d > 0 {
		return d.String()
	}
	return "<1s"
}

// ago counts days for two years, since "1 month" stands for too many of them.
func ago(t time.Time) string {
	age := time.Since(t)
	if age < 2*units.Day || age > 730*units.Day {
		return humanize.Time(t)
	}
	return render.CountOf(int64(age/units.Day), "day") + " ago"
}

// shortName cuts the middle out of a long name, since runs differ at their ends.
func shortName(limit int, name string) string {
	runes := []rune(render.Printable(name))
	if len(runes) <= limit {
		return string(runes)
	}
	head := (limit - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(limit-1-head):])
}

// sentence turns an error's text into a sentence. A first word that may be a name keeps its case.
func sentence(text string) string {
	text = clip(1000, strings.TrimSuffix(text, "."))
	if first, _, _ := strings.Cut(text, " "); first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz:") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}

// paragraph is clip for a comment, which keeps its line breaks.
func paragraph(text string) string {
	lines := strings.Split(render.Shorten(text, api.MaxComment), "\n")
	for i, line := range lines {
		lines[i] = render.Printable(line)
	}
	return strings.Join(lines, "\n")
}

// A phrase is part of a message. Code stood in backticks, as a command does.
type phrase struct {
	Text string
	Code bool
}

func phrases(message string) []phrase {
	parts := strings.Split(message, "`")
	if len(parts)%2 == 0 {
		return []phrase{{Text: message}}
	}
	list := make([]phrase, len(parts))
	for i, part := range parts {
		list[i] = phrase{part, i%2 == 1}
	}
	return list
}

// A badge tells a state by a word and an icon, and also by a colour.
type badge struct{ Label, Tone, Icon string }

var (
	badgeRunning    = badge{"Running", "info", "running"}
	badgeLost       = badge{"Lost", "destroy", "unknown"}
	badgeFailed     = badge{"Failed", "destroy", "failed"}
	badgeUnreadable = badge{"Unreadable", "replace", "unknown"}
	badgeErrored    = badge{"Errored", "destroy", "warning"}
	badgeApplied    = badge{"Applied", "create", "done"}
	badgeDrifted    = badge{"Drifted", "replace", "drift"}
	badgeNoChanges  = badge{"No changes", "neutral", "done"}
	badgeWaiting    = badge{"Awaiting approval", "update", "hold"}
	badgeRejected   = badge{"Rejected", "destroy", "hold"}
	badgeApproved   = badge{"Approved", "create", "done"}
	badgeRefused    = badge{"Refused", "neutral", "hold"}
	badgeUnrecorded = badge{"Not recorded", "neutral", "unknown"}
	badgePlanned    = badge{"Planned", "update", "plan"}
)

// outcome is the state of a run or an attempt.
type outcome struct {
	badge
	// Inferred is set when no record says so, and the state is taken from the files that are there.
	Inferred bool
}

func outcomeOf(a api.TimelineItem) outcome {
	isPlan := a.Action == api.KindPlan
	switch {
	case a.State == api.Running:
		return outcome{badge: badgeRunning}
	case a.State == api.Lost:
		return outcome{badge: badgeLost}
	case a.State == api.Refused:
		return outcome{badge: badgeRefused}
	case isPlan && a.Errored:
		return outcome{badge: badgeErrored}
	case a.State == api.Failed:
		return outcome{badgeFailed, a.Inferred}
	case a.State == api.Succeeded && a.Action == api.KindApply:
		return outcome{badgeApplied, a.Inferred}
	case a.Error != "":
		return outcome{badge: badgeUnreadable}
	case a.State != api.Succeeded:
		return outcome{badge: badgeUnrecorded}
	case a.Counts == nil || a.HasChanges:
		return outcome{badge: badgePlanned}
	case a.Drifted:
		return outcome{badge: badgeDrifted}
	}
	return outcome{badge: badgeNoChanges}
}
