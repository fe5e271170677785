package web

import (
	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

// A segment is one part of the bar of counts. X and Width are percentages.
type segment struct {
	Tone     render.Tone
	X, Width float64
}

// barOf gives every kind of change a visible share, so that one destroy shows among 20,000 creates.
func barOf(s api.Summary) (bar []segment) {
	const least = 3.0
	tones := []render.Tone{render.ToneDestroy, render.ToneReplace, render.ToneUpdate, render.ToneCreate, render.ToneInfo}
	counts := []int{s.Destroy, s.Forget + s.Invoke, s.Change, s.Add, s.Import + s.Move}
	total, shared := 0, 100.0
	for _, n := range counts {
		if n > 0 {
			total += n
			shared -= least
		}
	}
	x := 0.0
	for i, n := range counts {
		if n > 0 {
			width := least + shared*float64(n)/float64(total)
			bar = append(bar, segment{tones[i], x, width})
			x += width
		}
	}
	return bar
}
