package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/pkg/client"
)

// A Probe is a scratch object for finding out what a bucket permits and how it behaves.
type Probe struct {
	bucket blob.Bucket
	folder blob.Prefix
	key    blob.Key
}

const (
	probeName = "probe"
	probeText = "planstore wrote this to check the bucket; it is safe to delete\n"
	probeMeta = "probe"
)

// NewProbe returns a Probe under the bookkeeping prefix. Nothing is stored yet.
func NewProbe(b blob.Bucket) Probe {
	folder := artifact.Probes().Sub(rand.Text())
	return Probe{b, folder, folder.Key(probeName)}
}

// Put stores the probe.
func (p Probe) Put(ctx context.Context) error {
	return p.bucket.Put(ctx, p.key, blob.BytesBody([]byte(probeText)), probeMeta)
}

// Get checks that the probe reads back, metadata included.
func (p Probe) Get(ctx context.Context) error {
	body, info, err := p.bucket.Get(ctx, p.key, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 2*int64(len(probeText))))
	if err == nil && (string(text) != probeText || info.Meta != probeMeta) {
		err = errors.New("an object came back with other content or without its metadata; check any proxy in front of the store")
	}
	return err
}

// List checks that the probe is listed at once.
func (p Probe) List(ctx context.Context) error {
	for e, err := range blob.Walk(ctx, p.bucket, blob.Query{Prefix: p.folder}) {
		if err != nil || e.Name == probeName {
			return err
		}
	}
	return errors.New("an object that was just stored is not listed; planstore needs a store whose listings are consistent")
}

// Delete removes the probe.
func (p Probe) Delete(ctx context.Context) error { return p.bucket.Delete(ctx, p.key) }

// Slashes reports whether the store tells "/k" from "k", and whether it holds
// artifacts or bundles under such keys. The probe must be stored.
func (p Probe) Slashes(ctx context.Context) (kept, present bool, err error) {
	if kept, err = blob.KeepsSlashes(ctx, p.bucket, p.folder, p.key); kept {
		present, err = blob.HasSlashedKeys(ctx, p.bucket, burritoTrees()...)
	}
	if err != nil {
		err = fmt.Errorf("looking for keys with a leading slash: %w", err)
	}
	return kept, present, err
}

// WithSlashedKeys adds to b the artifacts and bundles that have a leading slash.
func WithSlashedKeys(b blob.Bucket) blob.Bucket { return blob.WithSlashedKeys(b, burritoTrees()...) }

func burritoTrees() []blob.Prefix {
	return []blob.Prefix{artifact.Layers.Prefix(), artifact.Repositories.Prefix()}
}

// Sample returns up to n artifacts and bundles, spread over the layers.
func (s *Store) Sample(ctx context.Context, n int) ([]Address, error) {
	const perFolder = 5
	var sample []Address
	enough := errors.New("enough")
	take := func(folder blob.Prefix, parse func(string) (Address, bool)) error {
		taken := 0
		for e, err := range blob.Walk(ctx, s.bucket, blob.Query{Prefix: folder, Limit: perFolder}) {
			if err != nil {
				return err
			}
			if at, ok := parse(e.Name); ok {
				if sample = append(sample, at); len(sample) == n {
					return enough
				}
			}
			if taken++; taken == perFolder {
				break
			}
		}
		return nil
	}
	var failure error
	job := &Job{Report: func(e client.Event) { failure = errors.New(e.Reason) }}
	err := s.eachChild(ctx, job, []artifact.Tree{artifact.Layers, artifact.Repositories}, func(ns artifact.Namespace, name string) error {
		layer, layerErr := ns.Layer(name)
		repo, repoErr := ns.Repository("repository", name)
		if layerErr == nil && repoErr == nil {
			if err := take(layer.In(artifact.Layers), func(name string) (Address, bool) { return layer.ParseID(name) }); err != nil {
				return err
			}
			return take(repo.Prefix(), func(name string) (Address, bool) { return repo.ParseBundle(name) })
		}
		return nil
	})
	if err == nil || errors.Is(err, enough) {
		err = failure
	}
	return sample, err
}
