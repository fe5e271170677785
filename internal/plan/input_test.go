package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/planstore/planstore/pkg/api"
)

func utf16Of(t testing.TB, text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	must(t, err)
	return encoded
}

func TestSavedForms(t *testing.T) {
	small := fixture(t, "plans/sensitive/plan.json")
	// The second is longer than a probe.
	for _, plan := range []string{small, strings.Replace(small, "{", `{"a":"`+strings.Repeat("x", probeSize)+`",`, 1)} {
		var tree map[string]any
		must(t, json.Unmarshal([]byte(plan), &tree))
		indented, err := json.MarshalIndent(tree, "", "\t") // with its names sorted
		must(t, err)
		crlf := strings.ReplaceAll(string(indented), "\n", "\r\n")
		want := views(t, plan)
		for name, form := range map[string]string{
			"BOM":        "\ufeff" + plan,
			"indented":   string(indented),
			"CRLF":       crlf,
			"UTF-16LE":   utf16Of(t, crlf, unicode.LittleEndian, unicode.UseBOM),
			"UTF-16BE":   utf16Of(t, plan, unicode.BigEndian, unicode.UseBOM),
			"log lines":  "[command]/bin/tofu show -json\n\x1b[0mINFO using ${HOME} {a, b}\n\n" + plan + "::debug::exit {0}\n",
			"JSON lines": `{"level":"info","msg":"{"}` + "\n{}\n" + `{"@level":"info"}` + "\n" + crlf + "\n" + `{"level":"info"}`,
			"version":    `{"format_version":"1.0","terraform_version":"1.9.0"}` + "\n" + plan,
			"cut line":   `{"level":"info","fields":` + "\n" + plan,
			"lone brace": "{\n" + plan,
			"long line":  `{"level":"info","msg":"` + strings.Repeat("{", 5*probeSize) + "\"}\n" + plan,
			"echoed":     plan + "\n::debug::stdout: " + plan + "\n::debug::exitcode: 0\n",
			"prefix":     "12:00:00 STDOUT tofu: " + plan,
		} {
			if views(t, form) != want {
				t.Errorf("%s gives other views", name)
			}
		}
	}
}

func TestNotAPlan(t *testing.T) {
	plan := fixture(t, "sample-run/plan.json")
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, tc := range []struct{ file, cause string }{
		{"", "empty"},
		{"\ufeff \r\n", "empty"},
		{"private words", "no JSON object"},
		{`["private"]`, "no JSON object"},
		{`{"private":1}`, "no JSON object"},
		{fixture(t, "sample-run/pretty.plan"), "no JSON object"},
		{fixture(t, "sample-run/plan.bin"), "binary plan"},
		{"\x1f\x8b\x08\x00private", "compressed"},
		{`{"version":4,"serial":1,"lineage":"private","resources":[]}`, "state file"},
		{"{\n\"version\":4,\"serial\":1,\"resources\":[" + strings.Repeat("\n {\"private\":{}},", probeSize) + "{}]}", "state file"},
		{`{"format_version":"1.0","values":{"private":1}}`, "state file"},
		{`{"format_version":"1.0","values":{"private":"` + strings.Repeat("x", probeSize) + `"}}`, "state file"},
		{strings.Repeat(`{"@level":"info","@message":"private","type":"version"}`+"\n", 2), "event lines"},
		{plan[:10], "truncated"},
		{plan[:1000], "truncated"},
		{plan[:len(plan)-3], "truncated"},
		{`{"format_version":"1.2","resource_changes":[private]}`, "invalid"},
		{`{"format_version":"2.private","planned_values":{}}`, "format_version"},
		{`{"format_version":"1.2","resource_changes":"private"}`, "resource_changes does not have the form"},
		{planOf(`{"address":"private"}`), "lacks its address or actions"},
		{planOf(resource(strings.Repeat("private", maxName), "create", "")), "limit of 16 KiB"},
		{with(planOf(), `"resource_changes":[]`), "two sections"},
		{plan + "\nlog {\n" + plan, "more than one plan"},
		{plan + "\ufeff" + plan, "more than one plan"},
		{plan + plan, "more than one plan"},
		{planOf(resource("a.b", "create", `"after":`+deep(maxDepth))), "nesting"},
		{planOf(resource("a.b", "create", `"after":`+deep(100_000))), "nesting"},
		{with(planOf(), `"private":`+deep(100_000)), "nesting"},
		{with(planOf(), `"planned_values":`+strings.Repeat(`{"child_modules":[`, 100_000)), "nesting"},
		{strings.Repeat(`{"private":`, 100_000), "nesting"},
		{deep(100_000), "nesting"},
	} {
		var out bytes.Buffer
		_, summaryErr := Summarize(t.Context(), source(tc.file))
		_, secretsErr := FindSecrets(t.Context(), source(tc.file))
		_, diffErr := Diff(t.Context(), source(planOf()), source(tc.file), Options{})
		for _, err := range []error{summaryErr, secretsErr, diffErr, WriteChanges(t.Context(), &out, source(tc.file), api.PlanSource{}, Options{})} {
			if !errors.Is(err, ErrNotAPlan) || !strings.Contains(err.Error(), tc.cause) || strings.Contains(err.Error(), "private") || out.Len() > 0 {
				t.Errorf("%.60q: got %v and %d bytes, want %q", tc.file, err, out.Len(), tc.cause)
				break
			}
		}
	}
}

func TestSourceFailuresAreNotThePlansFault(t *testing.T) {
	plan := fixture(t, "plans/move/plan.json")
	for _, failure := range []error{errors.New("store down"), io.ErrUnexpectedEOF} {
		sources := []Source{func() (io.ReadCloser, error) { return nil, failure }}
		for _, head := range []string{"", plan[:100], plan, "PK\x03\x04 garbled"} {
			sources = append(sources, func() (io.ReadCloser, error) {
				return io.NopCloser(io.MultiReader(strings.NewReader(head), iotest.ErrReader(failure))), nil
			})
		}
		for i, failing := range sources {
			for good := range 2 { // passes before the failure
				_, err := Summarize(t.Context(), func() (io.ReadCloser, error) {
					good--
					if good >= 0 {
						return source(plan)()
					}
					return failing()
				})
				if !errors.Is(err, failure) || errors.Is(err, ErrNotAPlan) {
					t.Errorf("source %d: got %v, want %v", i, err, failure)
				}
			}
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Summarize(ctx, source(planOf())); !errors.Is(err, context.Canceled) || errors.Is(err, ErrNotAPlan) {
		t.Errorf("got %v", err)
	}
}

func TestPlainNumber(t *testing.T) {
	for in, want := range map[string]string{
		"10": "10", "1.50": "1.5", "1E+3": "1000", "-12.5e-3": "-0.0125", "0.0": "0", "1e999999999999": "1e999999999999",
	} {
		if got := string(value(in).plainNumber()); got != want {
			t.Errorf("%s: got %s, want %s", in, got, want)
		}
	}
}

// The decoder doubles its buffer before it asks for more, so an element over the
// limit must be refused by the read that fills the last buffer.
func TestHugeElementIsRefusedInTime(t *testing.T) {
	allocated := func(size int) (uint64, error) {
		head, tail, _ := strings.Cut(planOf(resource("a.b", "no-op", `"after":"|"`)), "|")
		filler := strings.Repeat("x", 1<<20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := FindSecrets(t.Context(), func() (io.ReadCloser, error) {
			parts := []io.Reader{strings.NewReader(head)}
			for range size >> 20 {
				parts = append(parts, strings.NewReader(filler))
			}
			return io.NopCloser(io.MultiReader(append(parts, strings.NewReader(tail))...)), nil
		})
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, err
	}
	accepting, err := allocated(maxElement - 1<<20)
	must(t, err)
	refusing, err := allocated(maxElement + 1<<20)
	t.Logf("%d MiB allocated to accept, %d to refuse", accepting>>20, refusing>>20)
	if refusing > accepting+1<<20 {
		t.Error("refusing costs more")
	}
	if !errors.Is(err, ErrNotAPlan) || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}
