package views

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/pkg/api"
)

// Verdict says whether the plans of two attempts would do the same thing. The
// reasons hold no values. A file that is absent or unreadable makes it unsure,
// and only a failing or busy store is an error.
func (v *Views) Verdict(ctx context.Context, a, b artifact.ID) (api.Verdict, []string, error) {
	a.Name, b.Name = artifact.PlanJSON, artifact.PlanJSON
	var sources []*planSource
	for _, id := range []artifact.ID{a, b} {
		source, err := v.sources(ctx, id)
		if fault := faultOf(err); fault != "" {
			return api.VerdictUnsure, []string{fmt.Sprintf("`plan.json` of %s %s", attemptName(id, a, b), fault)}, nil
		}
		if err != nil {
			return "", nil, err
		}
		sources = append(sources, source...)
	}
	var verdict api.Verdict
	var reasons []string
	pair, err := v.examine(ctx, sources)
	if err == nil {
		err = parse(ctx, sources, func(plans []plan.Source) (err error) {
			verdict, reasons, err = plan.Verdict(ctx, plans[0], plans[1], pair.doubts()...)
			return err
		})
	}
	if fault := faultOf(err); fault != "" {
		return api.VerdictUnsure, []string{"a `plan.json` " + fault}, nil
	}
	if err != nil {
		return "", nil, err
	}
	return verdict, reasons, nil
}

// faultOf words an error that is the fault of one file, and returns "" for any other.
func faultOf(err error) string {
	unreadable, isArchive := errors.AsType[plan.ArchiveError](err)
	switch {
	case isArchive:
		return string(unreadable)
	case errors.Is(err, object.ErrNotFound):
		return "is missing"
	case object.IsUnreadable(err):
		return "is damaged, or cannot be decrypted"
	case errors.Is(err, plan.ErrNotAPlan):
		return "cannot be compared (" + explain(err) + ")"
	}
	return ""
}

// attemptName tells id from the other of a and b.
func attemptName(id, a, b artifact.ID) string {
	if a.Run.Layer() == b.Run.Layer() {
		return fmt.Sprintf("`%s/%d`", id.Run.Name(), id.Attempt)
	}
	return fmt.Sprintf("`%s/%d`", id.Run, id.Attempt)
}

// A comparedPlan is what an attempt holds that bears on a verdict, besides plan.json.
type comparedPlan struct {
	name      string
	archive   *plan.Archive // nil if plan.bin cannot be read
	workspace string        // by the record
	replaced  bool
	faults    []string
}

type comparedPair [2]comparedPlan

func (p comparedPair) doubts() []string {
	doubts := slices.Concat(p[0].faults, p[1].faults)
	if p[0].archive != nil && p[1].archive != nil {
		doubts = append(doubts, p[0].archive.Against(p[1].archive)...)
	}
	if a, b := p[0].workspace, p[1].workspace; a != b && a != "" && b != "" {
		doubts = append(doubts, plan.WorkspaceDiffers)
	}
	return doubts
}

// examine reads the records and the plan.bin files beside two plan.json files.
func (v *Views) examine(ctx context.Context, sources []*planSource) (pair comparedPair, err error) {
	err = parallel.Each(ctx, sources, func(ctx context.Context, i int, source *planSource) error {
		pair[i].name = attemptName(source.id, sources[0].id, sources[1].id)
		return v.examineOne(ctx, source, &pair[i])
	})
	return pair, err
}

func (v *Views) examineOne(ctx context.Context, planJSON *planSource, p *comparedPlan) error {
	id := planJSON.id
	run, err := v.index.Load(ctx, id.Run)
	if err != nil {
		return err
	}
	record, unreadable := run.Record(id.Attempt)
	if unreadable != nil {
		p.faults = append(p.faults, "the record of "+p.name+" cannot be read")
	}
	if record == nil {
		record = new(api.Record)
	}
	p.workspace = record.Workspace
	checkDigest := func(name api.Artifact, sum []byte) {
		if want := record.SHA256[name]; want != "" && want != hex.EncodeToString(sum) {
			p.replaced = true
			p.faults = append(p.faults, fmt.Sprintf("`%s` of %s is not the file that its runner stored", name, p.name))
		}
	}
	if record.SHA256[api.PlanJSON] != "" {
		sum, err := planJSON.digest()
		if err != nil {
			return err
		}
		checkDigest(api.PlanJSON, sum)
	}

	id.Name = artifact.PlanBin
	var sum []byte
	p.archive, sum, err = v.readArchive(ctx, id)
	if sum != nil || errors.Is(err, object.ErrNotFound) {
		checkDigest(api.PlanBin, sum)
	}
	if fault := faultOf(err); fault != "" {
		p.faults = append(p.faults, fmt.Sprintf("`plan.bin` of %s %s, so the configuration cannot be compared", p.name, fault))
		return nil
	}
	return err
}

// readArchive reads a plan.bin. It returns the file's digest too, if that is
// known, even with an error.
func (v *Views) readArchive(ctx context.Context, id artifact.ID) (archive *plan.Archive, sum []byte, err error) {
	sources, err := v.sources(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	header := sources[0].header
	if header.Size > plan.MaxArchive {
		return nil, header.SHA256, plan.ArchiveError(fmt.Sprintf("is over the limit of %d MiB", plan.MaxArchive>>20))
	}
	err = parse(ctx, sources, func([]plan.Source) error {
		file, err := sources[0].readWhole()
		if err != nil {
			return err
		}
		digest := sha256.Sum256(file)
		sum = digest[:]
		archive, err = plan.ReadArchive(ctx, file)
		return err
	})
	return archive, sum, err
}

// digest returns the SHA-256 of the file, which it reads if none is stored with it.
func (p *planSource) digest() ([]byte, error) {
	if p.header.SHA256 != nil {
		return p.header.SHA256, nil
	}
	o, err := p.openObject()
	if err != nil {
		return nil, err
	}
	defer o.Close()
	h := sha256.New()
	_, err = io.Copy(h, o)
	return h.Sum(nil), err
}
