package history

import (
	"slices"

	"github.com/planstore/planstore/internal/artifact"
)

// WithoutPreviews returns the run less its speculative attempts, unless it has no
// others. A preview that took a run's name first must not change what the run is.
func (r *Run) WithoutPreviews() *Run {
	speculative := func(attempt int) bool {
		record, _ := r.Record(attempt)
		return record != nil && record.Speculative
	}
	inPreview := func(f File) bool { return speculative(f.Attempt) }
	if !slices.ContainsFunc(r.Files, inPreview) {
		return r
	}
	rest := *r
	rest.Files = slices.DeleteFunc(slices.Clone(r.Files), inPreview)
	if speculative(r.Current) {
		rest.Current = rest.Files.Highest(artifact.Anything)
	}
	if rest.Current < 0 {
		return r
	}
	return &rest
}
