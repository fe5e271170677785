package client_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

var network = client.Ref{Namespace: "team-a", Layer: "network"}

// must panics rather than take a *testing.T, so that it can wrap a call.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func all[T any](list iter.Seq2[T, error]) (items []T) {
	for item, err := range list {
		items = append(items, must(item, err))
	}
	return items
}

func drain(d *client.Download, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer d.Close()
	data, err := io.ReadAll(d)
	return string(data), err
}

func errorOf[T any](_ T, err error) error { return err }

func connect(url, token string) *client.Client {
	return must(client.New(url, client.Options{Token: client.StaticToken(token)}))
}

func TestRoundTrip(t *testing.T) {
	c, ctx := clienttest.Start(t).Client, t.Context()
	large := strings.Repeat("0123456789abcdef", 1<<16)
	partlyRead := strings.NewReader("skip" + large)
	must(partlyRead.Seek(4, io.SeekStart))
	for name, tc := range map[string]struct {
		body io.Reader
		want string
	}{
		"seekable":     {strings.NewReader(large), large},
		"partly-read":  {partlyRead, large},
		"stream":       {io.MultiReader(strings.NewReader(large)), large},
		"buffer":       {bytes.NewBufferString("plan"), "plan"},
		"empty":        {strings.NewReader(""), ""},
		"empty-stream": {io.MultiReader(), ""},
		"nil":          {nil, ""},
	} {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(tc.want)))
		if got := must(c.Put(ctx, network.At(name, 7), client.PlanBin, tc.body)); got != (client.Receipt{Size: int64(len(tc.want)), SHA256: sum}) {
			t.Errorf("%s: receipt %+v", name, got)
		}
		data, info, err := c.GetBytes(ctx, network, client.PlanBin)
		if err != nil || string(data) != tc.want || info.Ref != network.At(name, 7) || info.SHA256 != sum || info.ETag == "" || info.Time.IsZero() {
			t.Errorf("%s: got %d bytes, %+v, %v", name, len(data), info, err)
		}
		if got := must(c.Stat(ctx, network, client.PlanBin)); got != info {
			t.Errorf("%s: Stat gives %+v, and Get %+v", name, got, info)
		}
	}
}

func TestRangesAndBundles(t *testing.T) {
	c, ctx := clienttest.Start(t).Client, t.Context()
	must(c.PutBytes(ctx, network.At("r1", 0), client.RunLog, []byte("0123456789")))
	for span, want := range map[[2]int64]string{{2, 3}: "234", {7, -1}: "789", {8, 100}: "89", {0, 10}: "0123456789"} {
		if got := must(drain(c.GetRange(ctx, network, client.RunLog, span[0], span[1]))); got != want {
			t.Errorf("range %v is %q, want %q", span, got, want)
		}
	}
	if _, err := c.GetRange(ctx, network, client.RunLog, 10, 1); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a range past the end: %v", err)
	}

	bundle := client.BundleRef{Namespace: "team-a", Repository: "infra", GitRef: "feature/caf\u00e9&a+b#1", Revision: "4f2a9c1"}
	if _, err := c.StatBundle(ctx, bundle); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("an absent bundle: %v", err)
	}
	must(c.PutBundle(ctx, bundle, strings.NewReader("bundle")))
	if got, info := must(drain(c.GetBundle(ctx, bundle))), must(c.StatBundle(ctx, bundle)); got != "bundle" || info.Size != 6 {
		t.Errorf("got %q, %+v", got, info)
	}
}

func TestHistoryAndJobs(t *testing.T) {
	c, ctx := clienttest.Start(t).Client, t.Context()
	const runs = 103 // more than a page
	for i := range runs {
		must(c.PutBytes(ctx, network.At("r"+strconv.Itoa(i), 0), client.PlanBin, nil))
	}
	if got := all(c.Runs(ctx, "team-a", "network")); len(got) != runs || got[0].Name != "r102" || got[runs-1].Name != "r0" {
		t.Fatalf("listed %d runs, from %s", len(got), got[0].Name)
	}
	if ns, layers := all(c.Namespaces(ctx)), all(c.Layers(ctx, "team-a")); !slices.Equal(ns, []client.Namespace{{Name: "team-a"}}) || !slices.Equal(layers, []client.Layer{{Name: "network"}}) {
		t.Errorf("listed %v and %v", ns, layers)
	}
	if run := must(c.Run(ctx, "team-a", "network", "")); run.Name != "r102" || len(run.Attempts) != 1 {
		t.Errorf("the latest run is %+v", run)
	}

	now := new(time.Duration(0))
	for _, tc := range []struct {
		opts client.GCOptions
		want int64
	}{
		{client.GCOptions{}, 0},
		{client.GCOptions{OlderThan: now, KeepPlans: new(client.KeepAll)}, 0},
		{client.GCOptions{OlderThan: now, Namespace: "team-b"}, 0},
		{client.GCOptions{OlderThan: now, DryRun: true}, runs - 10},
		{client.GCOptions{OlderThan: now, KeepPlans: new(0)}, runs - 1},
	} {
		var reported int64
		totals := must(c.GC(ctx, tc.opts, func(e client.Event) {
			if e.Type == client.EventDelete {
				reported++
			}
		}))
		if totals.Runs != tc.want || reported != tc.want {
			t.Errorf("gc with %+v counted %d runs and reported %d, want %d", tc.opts, totals.Runs, reported, tc.want)
		}
	}
	if totals := must(c.Reindex(ctx, client.ReindexOptions{}, nil)); totals.Layers != 1 {
		t.Errorf("reindex: %+v", totals)
	}
	if totals := must(c.Rewrite(ctx, client.RewriteOptions{DryRun: true, MinAge: now}, nil)); !totals.DryRun {
		t.Errorf("rewrite: %+v", totals)
	}
	if err := c.DeleteRun(ctx, "team-a", "network", "r102"); err != nil || len(all(c.Runs(ctx, "team-a", "network"))) != 0 {
		t.Errorf("the last run was not deleted: %v", err)
	}
}

func TestPlanViews(t *testing.T) {
	c, ctx := clienttest.Start(t).Client, t.Context()
	plan := must(os.ReadFile("../../testdata/sample-run/plan.json"))
	must(c.PutBytes(ctx, network.At("r1", 0), client.PlanJSON, plan))
	must(c.PutBytes(ctx, network.At("r2", 1), client.PlanJSON, plan))
	must(c.PutBytes(ctx, network.At("r2", 1), client.RunLog, []byte("password=hunter2hunter2\n")))

	if s := must(c.Summary(ctx, network)); s.Run != "r2" || s.Attempt != 1 || s.Change != 3 {
		t.Errorf("summary: %+v", s)
	}
	if changes := must(c.Changes(ctx, network.At("r1", 0))); changes.Run != "r1" || len(changes.Resources) != 3 {
		t.Errorf("changes: %+v", changes)
	}
	if diff := must(c.Diff(ctx, "team-a", "network", "", "")); !diff.Same || diff.From.Run != "r1" {
		t.Errorf("diff: %+v", diff)
	}
	if pending, destroys := all(c.Status(ctx, "team-a", client.Pending)), all(c.Status(ctx, "team-a", client.Destroys)); len(pending) != 1 || len(destroys) != 0 {
		t.Errorf("status: %+v and %+v", pending, destroys)
	}
	if log := must(drain(c.GetMasked(ctx, network, client.RunLog))); log != "password=(sensitive)\n" {
		t.Errorf("masked log: %q", log)
	}
}

func TestErrorsMatchOneSentinel(t *testing.T) {
	s, ctx := clienttest.Start(t), t.Context()
	c, stranger, ref := s.Client, connect(s.URL, s.TenantToken("team-b")), network.At("r1", 0)
	must(c.PutBytes(ctx, ref, client.PlanJSON, []byte("{")))
	sentinels := []error{client.ErrNotFound, client.ErrInvalid, client.ErrUnauthenticated, client.ErrForbidden, client.ErrNotAPlan, client.ErrUnavailable}
	for name, tc := range map[string]struct{ got, want error }{
		"absent":         {errorOf(c.Get(ctx, ref, client.PlanBin)), client.ErrNotFound},
		"absent on HEAD": {errorOf(c.Stat(ctx, ref, client.PlanBin)), client.ErrNotFound},
		"bad name":       {errorOf(c.Run(ctx, "team-a", "a?b#c%2f", "r1")), client.ErrInvalid},
		"put to latest":  {errorOf(c.PutBytes(ctx, network, client.PlanBin, nil)), client.ErrInvalid},
		"wrong token":    {errorOf(connect(s.URL, "wrong").WhoAmI(ctx, "")), client.ErrUnauthenticated},
		"other tenant":   {errorOf(stranger.Stat(ctx, ref, client.PlanJSON)), client.ErrForbidden},
		"large, refused": {errorOf(stranger.PutBytes(ctx, ref, client.PlanBin, make([]byte, 16<<20))), client.ErrForbidden},
		"not a plan":     {errorOf(c.Summary(ctx, ref)), client.ErrNotAPlan},
		"wrong URL":      {errorOf(connect(s.URL+"/api", s.Token).Get(ctx, ref, client.PlanBin)), nil},
		"wrong URL HEAD": {errorOf(connect(s.URL+"/v1", s.Token).Stat(ctx, ref, client.PlanBin)), nil},
	} {
		for _, sentinel := range sentinels {
			if tc.got == nil || errors.Is(tc.got, sentinel) != errors.Is(tc.want, sentinel) {
				t.Errorf("%s: got %v; tested against %q", name, tc.got, sentinel)
			}
		}
	}
}

func TestNamesCannotChangeTheRoute(t *testing.T) {
	c, ctx := clienttest.Start(t).Client, t.Context()
	ref := network.At("r1", 0)
	must(c.PutBytes(ctx, ref, client.ShortDiff, nil))
	for _, name := range []string{"", ".", "..", "../..", "r1/", "r1?", "r1#", "%2e%2e", "r1%2F", "r1\n", "network/runs/r1"} {
		for _, err := range []error{c.DeleteRun(ctx, "team-a", "network", name), c.DeleteLayer(ctx, "team-a", name), errorOf(c.Get(ctx, ref, client.Artifact(name)))} {
			if !errors.Is(err, client.ErrInvalid) {
				t.Errorf("name %q: got %v, want ErrInvalid", name, err)
			}
		}
	}
	if _, err := c.Get(ctx, ref, "summary"); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("summary as an artifact: %v", err)
	}
	must(c.Stat(ctx, ref, client.ShortDiff))
}
