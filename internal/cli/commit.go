package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/client"
)

// layersAtOnce is how many layers' plans a review of a commit reads together.
const layersAtOnce = 4

// showCommit reviews the newest plan of a commit in each layer of a namespace.
func (r *remote) showCommit(ctx context.Context, arg, commit string, withChanges, markdown bool) error {
	if commit == "" {
		return usagef("--commit is empty: name a commit, or leave the flag out")
	}
	ref, err := namespaceForm.parse(arg)
	if err != nil {
		return usagef("%q: --commit reviews every layer, so name only the namespace", arg)
	}
	timeline, err := collect(r.api.Timeline(ctx, ref.Namespace, client.TimelineOptions{Action: client.KindPlan, Commit: commit}), 0)
	if err != nil {
		return err
	}
	plans := render.NewestPlans(timeline)
	if len(plans) == 0 {
		return fmt.Errorf("%w: no plan in %s records commit %s; `planstore history %[2]s` lists the commits that do have one", client.ErrNotFound, ref.Namespace, commit)
	}
	var group errgroup.Group
	group.SetLimit(layersAtOnce)
	for i := range plans {
		group.Go(func() error {
			r.fillIn(ctx, ref.Namespace, &plans[i], withChanges)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	view := render.NewCommit(plans)
	title := ref.Namespace + " at " + commit
	switch {
	case r.asJSON:
		r.printJSON(view)
	case markdown:
		command := "planstore show " + ref.Namespace + " --commit " + commit + " --changes"
		r.write(view.Markdown(title, command, r.commitLink(ctx, ref, commit)))
	default:
		r.print(bold.of(title))
		r.printCommit(view)
	}
	return nil
}

// fillIn reads what a review shows of one plan. A failure is shown in the layer's row.
func (r *remote) fillIn(ctx context.Context, namespace string, p *render.CommitPlan, withChanges bool) {
	ref := client.Ref{Namespace: namespace, Layer: p.Attempt.Layer, Run: p.Attempt.Run, Attempt: strconv.Itoa(p.Attempt.Attempt)}
	// An attempt has counts if it has a plan that can be read.
	p.Error = p.Attempt.Error
	if p.Attempt.Counts != nil {
		if err := r.readPlan(ctx, ref, p, withChanges); err != nil {
			p.Error = err.Error()
		}
	}
	if !p.MayNeedApproval() {
		return
	}
	approval, err := r.api.Approval(ctx, ref)
	if err == nil {
		p.Approval = &approval
	} else if !isNoRoute(err) && (p.Summary != nil || !errors.Is(err, client.ErrNotFound)) {
		p.ApprovalError = err.Error()
	}
}

func (r *remote) readPlan(ctx context.Context, ref client.Ref, p *render.CommitPlan, withChanges bool) error {
	summary, err := r.api.Summary(ctx, ref)
	if err != nil {
		return err
	}
	p.Summary = &summary
	if !withChanges || !summary.HasChanges && !summary.Drifted && len(summary.FailedChecks) == 0 {
		return nil
	}
	changes, err := r.api.Changes(ctx, ref)
	if err != nil {
		return err
	}
	p.Changes = &changes
	return nil
}

// commitLink returns a line of Markdown that leads to the commit's page, or
// nothing if the server names no public URL.
func (r *remote) commitLink(ctx context.Context, namespace client.Ref, commit string) string {
	origin, ok := strings.CutSuffix(r.pageURL(ctx, namespace), pagePath(namespace))
	if !ok {
		return ""
	}
	return fmt.Sprintf("\n[Open this commit in planstore](%s/ui/-/commit/%s/%s)\n", origin, url.PathEscape(namespace.Namespace), url.PathEscape(commit))
}

func (c *console) printCommit(view render.Commit) {
	for _, warning := range view.Warnings {
		c.print(red.of(warning))
	}
	c.print(plain(view.Headline))
	if len(view.Layers) > 0 {
		c.print()
		c.printTable(commitTable(view))
	}
	if len(view.Unchanged) > 0 {
		var names []string
		for _, layer := range view.Unchanged {
			names = append(names, layerTitle(layer))
		}
		c.print()
		c.print(plain("Unchanged: " + strings.Join(names, ", ")))
	}
	for _, layer := range view.Layers {
		if layer.Summary == nil && layer.Error == "" && layer.ApprovalError == "" {
			continue
		}
		c.print()
		c.print(bold.of(layerTitle(layer)))
		for _, problem := range []string{strings.Join(layer.Problems, ", "), layer.Error, layer.ApprovalError} {
			if problem != "" {
				c.print(red.of(problem))
			}
		}
		if layer.Summary != nil {
			c.printPlan(layer.Plan)
		}
	}
}

func commitTable(view render.Commit) table {
	t := newTable("LAYER", "RUN", "ADD", "CHANGE", "DESTROY", "NOTES")
	for _, layer := range view.Layers {
		counts := layer.Counts()
		destroys := plain(counts[2])
		if layer.Destroys {
			destroys.style = red
		}
		notes := plain(strings.Join(slices.Concat(layer.Problems, layer.Notes), ", "))
		if len(layer.Problems) > 0 {
			notes.style = red
		}
		t.add(plain(layerTitle(layer)), plain(layer.Source()), plain(counts[0]), plain(counts[1]), destroys, notes)
	}
	totals := view.TotalCounts()
	t.add(bold.of("Total"), plain(""), plain(totals[0]), plain(totals[1]), plain(totals[2]), plain(""))
	return t
}

func layerTitle(layer render.CommitLayer) string {
	if layer.Workspace == "" {
		return layer.Attempt.Layer
	}
	return layer.Attempt.Layer + " (workspace " + layer.Workspace + ")"
}
