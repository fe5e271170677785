package parallel_test

import (
	"context"
	"testing"

	"github.com/planstore/planstore/internal/parallel"
)

func TestAPanicInASideCallIsAnError(t *testing.T) {
	fine, panics := func() error { return nil }, func() error { panic("oops") }
	if parallel.Both(fine, panics) == nil || parallel.Each(t.Context(), []int{1, 2}, func(context.Context, int, int) error { return panics() }) == nil {
		t.Error("a panic went unreported")
	}
}
