package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// A runner uploads its plan, and a controller fetches the latest.
func Example() {
	url, tokenFile, stop := startServer()
	defer stop()

	c, err := client.New(url, client.Options{Token: client.TokenFile(tokenFile)})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	layer := client.Ref{Namespace: "team-a", Layer: "network"}
	if _, err := c.PutBytes(ctx, layer.At("run-1", 0), client.ShortDiff, []byte("Apply Successful")); err != nil {
		log.Fatal(err)
	}

	text, info, err := c.GetBytes(ctx, layer, client.ShortDiff)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n", info.Ref, text)

	if _, err := c.Stat(ctx, layer, client.PlanBin); errors.Is(err, client.ErrNotFound) {
		fmt.Println("no plan yet")
	}
	// Output:
	// team-a/network/run-1/0: Apply Successful
	// no plan yet
}

func ExampleClient_Summary() {
	c, stop := startClient()
	defer stop()
	ctx := context.Background()
	layer := client.Ref{Namespace: "team-a", Layer: "network"}

	plan, err := os.Open("../../testdata/sample-run/plan.json")
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	if _, err := c.Put(ctx, layer.At("run-1", 0), client.PlanJSON, plan); err != nil {
		log.Fatal(err)
	}

	summary, err := c.Summary(ctx, layer)
	if err != nil {
		log.Fatal(err)
	}
	// Go on with this Ref rather than with the latest, which may have changed.
	reviewed := layer.At(summary.Run, summary.Attempt)
	fmt.Printf("%s changes %d and destroys %d\n", reviewed, summary.Change, summary.Destroy)
	// Output: team-a/network/run-1/0 changes 3 and destroys 0
}

func ExampleClient_GC() {
	c, stop := startClient()
	defer stop()
	ctx := context.Background()
	layer := client.Ref{Namespace: "team-a", Layer: "network"}
	for _, run := range []string{"run-1", "run-2", "run-3"} {
		if _, err := c.PutBytes(ctx, layer.At(run, 0), client.PlanBin, []byte("plan")); err != nil {
			log.Fatal(err)
		}
	}

	totals, err := c.GC(ctx, client.GCOptions{OlderThan: new(0 * time.Second), KeepPlans: new(2)}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("deleted", totals.Runs)
	for run, err := range c.Runs(ctx, "team-a", "network") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("kept", run.Name)
	}
	// Output:
	// deleted 1
	// kept run-3
	// kept run-2
}
