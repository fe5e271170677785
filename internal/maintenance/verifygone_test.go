package maintenance_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/pkg/client"
)

func TestVerifyMissesWhatARecordVouchesFor(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	bucket := blobtest.NewMemory()
	server := servertest.Start(t, servertest.Options{Bucket: bucket})
	api, err := client.New(server.URL, client.Options{Token: client.StaticToken(server.Token)})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)

	// planAndApply stores the runs p and a, as tool would.
	planAndApply := func(layer, tool string) {
		plan := client.Ref{Namespace: "team", Layer: layer, Run: "p", Attempt: "0"}
		apply := client.Ref{Namespace: "team", Layer: layer, Run: "a", Attempt: "0"}
		receipt, err := api.PutBytes(ctx, plan, client.PlanBin, []byte("plan"))
		check(err)
		record := client.Record{
			Action: client.KindPlan, State: client.Succeeded, ExitCode: new(0), Tool: tool,
			SHA256: map[client.Artifact]string{client.PlanBin: receipt.SHA256},
		}
		for _, ref := range []client.Ref{plan, apply} {
			_, err = api.PutBytes(ctx, ref, client.RunLog, []byte("output\n"))
			check(err)
			_, err = api.PutRecord(ctx, ref, record)
			check(err)
			record.Action = client.KindApply
			record.Plan = &client.PlanSource{Run: "p"}
		}
	}
	lose := func(paths ...string) {
		for _, path := range paths {
			check(bucket.Delete(ctx, blob.Prefix{}.Key(strings.Split("layers/team/"+path, "/")...)))
		}
	}
	for _, layer := range []string{"whole", "log", "bin", "unrecorded", "removed"} {
		planAndApply(layer, "tofu")
	}
	planAndApply("silent", "")
	lose("log/a/0/run.log", "silent/a/0/run.log", "bin/p/0/plan.bin", "unrecorded/p/0/plan.bin", "unrecorded/p/0/record.json")
	check(api.DeleteRun(ctx, "team", "removed", "p"))

	got := map[string]string{}
	_, err = api.Verify(ctx, client.VerifyOptions{}, func(e client.Event) {
		if e.Type == client.EventFinding || e.Type == client.EventWarning {
			got[strings.TrimPrefix(e.Path, "layers/team/")] += string(e.Type) + " " + string(e.Finding)
		}
	})
	want := map[string]string{
		"log/a/0/run.log": "finding mismatch", "bin/p/0/plan.bin": "finding mismatch", "unrecorded/p/0/plan.bin": "finding mismatch",
		"silent/a/0/run.log": "warning ", "removed/p/0/plan.bin": "warning ",
	}
	if !errors.Is(err, client.ErrDamaged) || !maps.Equal(got, want) {
		t.Errorf("got %v and %v\nwant %v", got, err, want)
	}
}
