package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/plan"
	"github.com/planstore/planstore/internal/render"
	"github.com/planstore/planstore/pkg/api"
)

var updateViews = flag.Bool("update-views", false, "rewrite testdata/views")

// Each golden file has a plan's changes as a terminal gets them, and as a comment.
func TestPlanViews(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/plan*/*/plan.json")
	if len(paths) == 0 {
		t.Fatal("no plans")
	}
	for _, path := range paths {
		source := func() (io.ReadCloser, error) { return os.Open(path) }
		var encoded bytes.Buffer
		var changes api.Changes
		summary, err := plan.Summarize(t.Context(), source)
		err = errors.Join(err, plan.WriteChanges(t.Context(), &encoded, source, api.PlanSource{}, plan.Options{}))
		err = errors.Join(err, json.Unmarshal(encoded.Bytes(), &changes))
		if err != nil {
			t.Fatal(err)
		}
		name, view := filepath.Base(filepath.Dir(path)), render.NewPlan(*summary, &changes)
		var got strings.Builder
		(&console{out: &got}).printPlan(view)
		got.WriteString("\n" + view.Markdown(name, ""))

		golden := "testdata/views/" + name + ".txt"
		if *updateViews {
			err = os.WriteFile(golden, []byte(got.String()), 0o644)
		}
		if want, readErr := os.ReadFile(golden); err != nil || string(want) != got.String() {
			t.Errorf("%s differs (%v); if this is right, run with -update-views:\n%s", golden, errors.Join(err, readErr), &got)
		}
	}
}
