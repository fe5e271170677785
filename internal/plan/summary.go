package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// Summarize says what a plan does. It leaves the PlanSource to the caller.
func Summarize(ctx context.Context, src Source) (*api.Summary, error) {
	c := newCollector(ctx)
	p, err := survey(&stream{ctx: ctx}, src, c)
	if err != nil {
		return nil, err
	}
	secrets := c.Secrets()
	v := newViewer(ctx, secrets)
	h := newHasher(ctx, secrets)
	s := &api.Summary{
		HasChanges:       p.hasChanges || p.caveats.Unexplained,
		Errored:          p.caveats.Errored,
		Unexplained:      p.caveats.Unexplained,
		Partial:          p.caveats.Partial,
		Drifted:          p.drifted,
		TerraformVersion: p.terraformVersion,
		Resources:        make([]api.Resource, 0, p.listed[sectionResources]),
		Outputs:          make([]api.Output, 0, p.listed[sectionOutputs]),
		Drift:            make([]api.Resource, 0, p.listed[sectionDrift]),
		Actions:          []api.Invocation{},
		FailedChecks:     []api.Check{},
		Deferred:         []api.Resource{},
	}
	digests := make([]digest, 0, cap(s.Resources)+cap(s.Outputs))
	err = p.eachChange(func(c *change) error {
		switch c.section {
		case sectionDrift:
			s.Drift = append(s.Drift, v.resource(c))
			return nil
		case sectionChecks:
			s.FailedChecks = append(s.FailedChecks, api.Check{Address: v.address(c.address)})
			return nil
		case sectionOutputs:
			s.Outputs = append(s.Outputs, output(c))
		case sectionActions:
			s.Actions = append(s.Actions, v.invocation(c))
			s.Invoke++
		case sectionDeferred, sectionDeferredActions:
			s.Deferred = append(s.Deferred, v.resource(c))
		default:
			s.Resources = append(s.Resources, v.resource(c))
			c.count(&s.Counts)
		}
		digests = append(digests, h.change(c))
		return nil
	}, append(fingerprinted(), sectionDrift, sectionChecks)...)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(s.Outputs, func(a, b api.Output) int { return strings.Compare(a.Name, b.Name) })
	s.Fingerprint = fingerprint(digests, s.Errored)
	return s, nil
}
