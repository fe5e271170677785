// Package approval decides whether a plan needs approval, and whether it has it.
// It does no I/O; package gate gathers the facts. docs/approvals.md has the rules.
package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/timeline"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/internal/wildcard"
	"github.com/planstore/planstore/pkg/api"
)

// The defaults and limits of a rule.
const (
	DefaultExpires = 7 * units.Day
	MaxApprovals   = 10
)

// A When says which plans need approval.
type When string

// The values of When.
const (
	Destroys When = "destroys"
	Changes  When = "changes"
)

// A Rule protects some layers.
type Rule struct {
	// Line is where it stands in the configuration, for messages.
	Line int
	// Layers and Except are patterns of NAMESPACE/LAYER.
	Layers, Except []string
	When           When
	// Approvals is how many different people must approve.
	Approvals int
	Expires   time.Duration
	// Self lets a plan's maker approve it.
	Self bool
}

// CheckPattern refuses a pattern that no layer could match.
func CheckPattern(pattern string) error {
	namespace, layer, _ := strings.Cut(strings.ReplaceAll(pattern, "*", "x"), "/")
	ns, err := artifact.ParseNamespace(namespace)
	if err == nil {
		_, err = ns.Layer(layer)
	}
	if _, invalid := errors.AsType[*artifact.InvalidError](err); invalid {
		return fmt.Errorf(`%.80q is not NAMESPACE/LAYER; give one such as prod/* or "*/db-*", in which * stands for any text`, pattern)
	}
	return err
}

// Matches reports whether the rule covers a layer.
func (r Rule) Matches(layer artifact.Layer) bool {
	fits := func(pattern string) bool { return wildcard.Match(pattern, layer.String()) }
	return slices.ContainsFunc(r.Layers, fits) && !slices.ContainsFunc(r.Except, fits)
}

// Rules are tried in order.
type Rules []Rule

// For returns the first rule that matches a layer, or nil.
func (rules Rules) For(layer artifact.Layer) *Rule {
	if i := slices.IndexFunc(rules, func(r Rule) bool { return r.Matches(layer) }); i >= 0 {
		return &rules[i]
	}
	return nil
}

// Why says why a plan, which has been read, needs approval. It is empty if it does not.
func (r Rule) Why(a *timeline.Attempt) string {
	p := a.Plan
	switch doubt := doubtAbout(a); {
	case doubt != "":
		return doubt + ", so it may do anything"
	case p.Destroy > 0:
		return "it destroys or replaces " + count(p.Destroy, "object")
	case p.Forget > 0:
		return "it forgets " + count(p.Forget, "object")
	case p.Invoke > 0:
		return "it invokes " + count(p.Invoke, "action")
	case p.HasChanges && r.When == Changes:
		return "it has changes"
	}
	return ""
}

// Harmless reports whether a plan is known to change nothing, so that no review bears on it.
func Harmless(a *timeline.Attempt) bool { return doubtAbout(a) == "" && !a.Plan.HasChanges }

func doubtAbout(a *timeline.Attempt) string {
	switch {
	case !a.Held.Has(artifact.PlanJSON):
		return "it has no plan.json"
	case a.Plan == nil || a.Plan.Error != "":
		return "its plan.json cannot be read"
	case a.Plan.Unexplained:
		return "its plan.json does not explain all that it does"
	case a.Unreadable != "":
		return "its record cannot be read"
	case a.Record != nil && a.Record.Action == api.KindPlan && a.Digests.Contradicts(a.Record):
		return "its files are not those that its record names"
	}
	return ""
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
