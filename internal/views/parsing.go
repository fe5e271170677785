package views

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/limits"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/internal/plan"
)

// smallPlan is the largest that never waits behind a large one. It is also
// fetched only once, and checked whole before the parser sees any of it.
const smallPlan = 2 << 20

// A planSource gives the parser the same version of a plan each time. Secrets
// found in one version must never be what masks another.
type planSource struct {
	ctx     context.Context
	objects *object.Bucket
	id      artifact.ID
	header  envelope.Header
	small   []byte
}

func (v *Views) sources(ctx context.Context, ids ...artifact.ID) ([]*planSource, error) {
	sources := make([]*planSource, len(ids))
	return sources, parallel.Each(ctx, ids, func(describing context.Context, i int, id artifact.ID) error {
		h, err := v.objects.Describe(describing, id)
		sources[i] = &planSource{ctx: ctx, objects: v.objects, id: id, header: h}
		return err
	})
}

// parse calls f once there is room for plans of that size. f must not wait for
// a caller to read its result, since others are waiting for the room.
func parse(ctx context.Context, sources []*planSource, f func([]plan.Source) error) error {
	var size int64
	openers := make([]plan.Source, len(sources))
	for i, source := range sources {
		size += source.header.Size
		openers[i] = source.open
	}
	room := limits.SmallPlans
	if size > smallPlan {
		room = limits.LargePlans
	}
	release, err := limits.Wait(ctx, room)
	if err != nil {
		return err
	}
	defer release()
	err = f(openers)
	for _, source := range sources {
		err = source.damageOr(err)
		source.small = nil
	}
	return err
}

func (p *planSource) open() (io.ReadCloser, error) {
	if p.header.Size > smallPlan {
		o, err := p.openObject()
		if err != nil {
			return nil, err
		}
		return o, nil
	}
	if p.small == nil {
		whole, err := p.readWhole()
		if err != nil {
			return nil, err
		}
		p.small = whole
	}
	return io.NopCloser(bytes.NewReader(p.small)), nil
}

func (p *planSource) openObject() (*envelope.Object, error) {
	o, err := p.objects.Open(p.ctx, p.id)
	if err != nil {
		return nil, err
	}
	if o.Stored.Version != p.header.Stored.Version {
		o.Close()
		return nil, fmt.Errorf("%s %w; try again", p.id, envelope.ErrReplaced)
	}
	return o, nil
}

func (p *planSource) readWhole() ([]byte, error) {
	o, err := p.openObject()
	if err != nil {
		return nil, err
	}
	defer o.Close()
	whole := bytes.NewBuffer(make([]byte, 0, o.Size+bytes.MinRead))
	_, err = whole.ReadFrom(o)
	return whole.Bytes(), err
}

// damageOr reports damage in place of plan.ErrNotAPlan. The parser stops at the
// first oddity, before the digest can say why it is there.
func (p *planSource) damageOr(parseErr error) error {
	if !errors.Is(parseErr, plan.ErrNotAPlan) {
		return parseErr
	}
	r, err := p.open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return cmp.Or(err, parseErr)
}
