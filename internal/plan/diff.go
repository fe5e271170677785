package plan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// Diff says how two plans differ, masking both sides with the secrets of both.
// doubts are the reasons, from outside plan.json, for which they may not be the
// same. It leaves From and To to the caller.
func Diff(ctx context.Context, from, to Source, opts Options, doubts ...string) (*api.Diff, error) {
	d, err := newDiffer(ctx, from, to)
	if err != nil {
		return nil, err
	}
	d.hasher = newHasher(ctx, d.secrets)
	withheld := d.withholdFor(opts, d.older, d.newer)
	diff, err := d.compare(doubts)
	if err != nil {
		return nil, err
	}
	older, newer := d.older.caveats, d.newer.caveats
	diff.FromCaveats = older
	diff.ToCaveats = newer
	diff.Withheld = withheld
	diff.Same = fingerprint(d.masked[d.older], older.Errored) == fingerprint(d.masked[d.newer], newer.Errored) && older.Unexplained == newer.Unexplained
	return diff, nil
}

// Verdict is the verdict of Diff, without the work of describing the changes.
func Verdict(ctx context.Context, from, to Source, doubts ...string) (api.Verdict, []string, error) {
	d, err := newDiffer(ctx, from, to)
	if err != nil {
		return "", nil, err
	}
	diff, err := d.compare(doubts)
	if err != nil {
		return "", nil, err
	}
	return diff.Verdict, diff.Reasons, nil
}

type differ struct {
	*viewer
	findings
	older, newer *checkedPlan
	effects      *effectHasher
	// unmatched counts the older plan's changes that have not been matched.
	unmatched map[digest]int32
	size      int // of all that has been collected

	// hasher is nil if only the verdict is wanted.
	hasher *hasher
	masked map[*checkedPlan][]digest // for the fingerprints
}

func newDiffer(ctx context.Context, from, to Source) (*differ, error) {
	s := &stream{ctx: ctx}
	c := newCollector(ctx)
	effects := newEffectHasher(ctx)
	older, err := surveyWith(s, from, c, newCircumstances(effects))
	if err != nil {
		return nil, fmt.Errorf(`the "from" plan: %w`, err)
	}
	newer, err := surveyWith(s, to, c, newCircumstances(effects))
	if err != nil {
		return nil, fmt.Errorf(`the "to" plan: %w`, err)
	}
	return &differ{
		viewer: newViewer(ctx, c.Secrets()), older: older, newer: newer, effects: effects,
		unmatched: map[digest]int32{}, masked: map[*checkedPlan][]digest{},
	}, nil
}

// compare holds only the changes that have no equal in the other plan.
func (d *differ) compare(doubts []string) (*api.Diff, error) {
	err := d.readAll(d.older, func(c *change) error {
		d.unmatched[d.effects.sum(c)]++
		return nil
	})
	if err != nil {
		return nil, err
	}
	var removed, added []entry
	if err := d.readAll(d.newer, d.collect(&added, false)); err != nil {
		return nil, err
	}
	if len(d.unmatched) > 0 {
		if err := d.older.eachChange(d.collect(&removed, true), fingerprinted()...); err != nil {
			return nil, err
		}
	}
	d.doubts = slices.DeleteFunc(slices.Clone(doubts), func(doubt string) bool { return doubt == changesDiffer })
	onlyBinary := len(d.doubts) < len(doubts)
	diff := d.pair(removed, added)
	d.compareCircumstances(d.older, d.newer, d.address)
	if onlyBinary && len(d.differences)+len(d.doubts) == 0 {
		d.doubts = []string{changesDiffer}
	}
	diff.Verdict, diff.Reasons = d.verdict()
	// A cancelled hasher has left values out.
	return diff, d.ctx.Err()
}

// readAll visits p's changes, and completes its circumstances in the same pass.
func (d *differ) readAll(p *checkedPlan, visit func(*change) error) error {
	readers := p.changeReaders(func(c *change) error {
		p.circumstances.addChange(c)
		if d.hasher != nil {
			d.masked[p] = append(d.masked[p], d.hasher.change(c))
		}
		return visit(c)
	}, fingerprinted())
	if len(readers) > 0 && p.circumstances.needsState() {
		readers["prior_state"] = func() error { return p.circumstances.readState(p.stream) }
	}
	return p.read(readers)
}

// An entry is a change that only one of the plans has.
type entry struct {
	api.Resource
	imports    string
	parts      []part
	attributes []comparedAttribute
}

type comparedAttribute struct {
	api.AttributeChange
	digest  digest
	changed bool
	// long is the new side if that is a long string, and old the digest of what it replaces.
	long node
	old  digest
}

// collect returns a visitor that crosses changes off d.unmatched. It keeps those
// that were there if wantUnmatched is set, and otherwise those that were not.
func (d *differ) collect(entries *[]entry, wantUnmatched bool) func(*change) error {
	return func(c *change) error {
		sum := d.effects.sum(c)
		count := d.unmatched[sum]
		if count > 1 {
			d.unmatched[sum]--
		} else {
			delete(d.unmatched, sum)
		}
		if (count > 0) != wantUnmatched {
			return nil
		}
		e, err := d.describe(c)
		*entries = append(*entries, e)
		return err
	}
}

func (d *differ) describe(c *change) (entry, error) {
	const partSize = 128
	e := entry{Resource: d.resource(c), parts: d.effects.parts(c, d.ifMasked)}
	switch c.section {
	case sectionOutputs:
		e.Address = "output." + e.Address
	case sectionActions:
		e.Reason = d.address(c.trigger)
	}
	err := d.countSize(len(e.Address) + len(e.PreviousAddress) + len(e.Reason) + len(strings.Join(e.ReplacePaths, "")) + partSize*len(e.parts))
	if err != nil || d.hasher == nil {
		return e, err
	}
	e.imports = d.importSource(c)
	walk := attributeWalk{viewer: d.viewer, replacePaths: e.ReplacePaths, unchangedToo: true}
	lists := listsShown{}
	walk.visit = func(a attribute) error {
		a.Before, a.After = bytes.Clone(a.Before), bytes.Clone(a.After)
		compared := comparedAttribute{AttributeChange: a.AttributeChange, digest: d.effects.digest(a.node.old(), a.node.planned()), changed: a.changed}
		if !a.node.sensitive() && len(a.node.after) <= maxContrasted && isLong(a.node.after) {
			compared.long = node{after: bytes.Clone(a.node.after), guarded: a.node.guarded}
			compared.old = d.effects.digest(a.node.old())
		}
		e.attributes = append(e.attributes, compared)
		size := len(a.Path) + len(a.Before) + len(a.After) + len(a.Element) + len(compared.long.after) + sizeOf(a.Lines)
		if list := lists.once(a.List); list != nil {
			size += sizeOf(list.Lines)
		}
		return d.countSize(size)
	}
	err = walk.run(c)
	return e, err
}

func sizeOf(lines []api.Line) (size int) {
	for _, line := range lines {
		size += 32 + len(line.Text)
	}
	return size
}

// ifMasked returns the digest of n as it is shown, or zero if that hides nothing.
func (d *differ) ifMasked(n node) digest {
	old, planned := n.sides()
	masked := false
	d.before = d.appendValue(d.before[:0], old, &masked)
	d.after = d.appendValue(d.after[:0], planned, &masked)
	if !masked {
		return digest{}
	}
	return sha256.Sum256(append(d.before, d.after...))
}

func (d *differ) countSize(size int) error {
	const overhead = 200 // of the structs that hold one attribute or resource
	d.size += size + overhead
	if d.size > maxDiff {
		return notAPlan(fmt.Sprintf("the plans differ by more than the limit of %d MiB", maxDiff>>20), "look at each plan's changes instead")
	}
	return nil
}
