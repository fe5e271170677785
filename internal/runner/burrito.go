package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// BurritoTokenFile is where Burrito mounts a runner's token for its datastore.
const BurritoTokenFile = "/var/run/secrets/token/burrito"

const (
	// maxHostname is where Kubernetes cuts a pod's name to make its host name.
	maxHostname = 63
	// listingTime is how long Burrito's controller gets to list a new pod.
	listingTime = 20 * time.Second
	// verdictTime is how long an apply waits to learn whether it may begin.
	verdictTime = 10 * time.Second
)

// A KubeGet returns the object at a path of the Kubernetes API. Its error is
// [client.ErrUnavailable] if it may pass.
type KubeGet func(ctx context.Context, path string) ([]byte, error)

// BurritoServer returns the URL of the datastore that Burrito gave its runner,
// or nothing outside a runner's pod.
func BurritoServer() string {
	host := os.Getenv("BURRITO_DATASTORE_HOSTNAME")
	if host == "" {
		return ""
	}
	if tls, _ := strconv.ParseBool(os.Getenv("BURRITO_DATASTORE_TLS")); tls {
		return "https://" + host
	}
	return "http://" + host
}

// ExecBurrito runs Burrito's runner, as the attempt that its pod was made for.
// It returns an error, and runs nothing, only if the server refuses an apply on
// a protected layer. Should the server say nothing in time, the runner starts,
// and is refused its plan.
func (r *Runner) ExecBurrito(ctx context.Context, record client.Record, kube KubeGet, argv []string) (Outcome, error) {
	a := r.newAttempt(ctx, func(ctx context.Context, _ int) (slot, error) {
		job, err := placeBurrito(ctx, record, kube)
		// Burrito numbers the attempts, and may use a run's name again.
		return slot{Job: job, replaces: true}, err
	})
	defer a.close()
	if client.Kind(os.Getenv("BURRITO_RUNNER_ACTION")) == client.KindApply {
		// The attempt meets any other failure again, and says so.
		if err := a.beginOrDefer(ctx, verdictTime); isBarred(err) {
			return Outcome{}, fmt.Errorf("nothing was applied: %w", err)
		}
	}
	return a.exec(ctx, "", commandTool(argv[0]), argv[1:]), nil
}

// ExecUnrecorded runs a command that nothing can be stored for, and says why.
func (r *Runner) ExecUnrecorded(ctx context.Context, why error, argv []string) Outcome {
	a := r.newAttempt(ctx, func(context.Context, int) (slot, error) { return slot{}, unplaceable{why} })
	defer a.close()
	return a.exec(ctx, "", commandTool(argv[0]), argv[1:])
}

// A terraformRun is the part of Burrito's resource that names an attempt.
type terraformRun struct {
	Spec struct {
		Artifact struct{ Run, Attempt string }
		Layer    struct{ Revision string }
	}
	Status struct {
		Attempts []struct {
			PodName string
			Number  int
		}
	}
}

func placeBurrito(ctx context.Context, record client.Record, kube KubeGet) (Job, error) {
	var ref client.Ref
	var action string
	for _, v := range []struct {
		name string
		into *string
	}{
		{"BURRITO_RUNNER_LAYER_NAMESPACE", &ref.Namespace},
		{"BURRITO_RUNNER_LAYER_NAME", &ref.Layer},
		{"BURRITO_RUNNER_RUN", &ref.Run},
		{"BURRITO_RUNNER_ACTION", &action},
	} {
		*v.into = os.Getenv(v.name)
		if *v.into == "" {
			return Job{}, unplaceable{fmt.Errorf("%s is not set; --burrito is for the runner pods that Burrito makes", v.name)}
		}
	}
	run, number, err := awaitListing(ctx, ref, kube)
	if err != nil {
		return Job{}, unplaceable{fmt.Errorf("cannot tell which attempt of TerraformRun %s/%s this pod is: %w", ref.Namespace, ref.Run, err)}
	}
	record.Action = client.Kind(action)
	record.Commit = cmp.Or(record.Commit, fit(api.MaxCommit, run.Spec.Layer.Revision))
	if attempt, err := strconv.Atoi(run.Spec.Artifact.Attempt); err == nil && record.Action == client.KindApply && run.Spec.Artifact.Run != "" {
		record.Plan = &client.PlanSource{Run: run.Spec.Artifact.Run, Attempt: attempt}
	}
	return Job{ref.At(ref.Run, number), record}, nil
}

// awaitListing returns the run and this pod's attempt in it, which the
// controller writes a moment after it has made the pod.
func awaitListing(ctx context.Context, ref client.Ref, kube KubeGet) (terraformRun, int, error) {
	ctx, cancel := context.WithTimeout(ctx, listingTime)
	defer cancel()
	path := "/apis/config.terraform.padok.cloud/v1alpha1/namespaces/" + url.PathEscape(ref.Namespace) + "/terraformruns/" + url.PathEscape(ref.Run)
	kernel, _ := os.Hostname() // The variable may do without it.
	host := cmp.Or(os.Getenv("HOSTNAME"), kernel)
	for {
		var run terraformRun
		body, err := kube(ctx, path)
		if err == nil {
			err = json.Unmarshal(body, &run)
		}
		if err != nil && !errors.Is(err, client.ErrUnavailable) {
			return run, 0, err
		}
		var numbers []int
		for _, attempt := range run.Status.Attempts {
			if name := hostnameOf(attempt.PodName); name == host || name == kernel {
				numbers = append(numbers, attempt.Number)
			}
		}
		switch {
		case len(numbers) == 1:
			return run, numbers[0], nil
		case len(numbers) > 1:
			return run, 0, fmt.Errorf("several of its pods have the host name %s", host)
		case err == nil:
			err = fmt.Errorf("its status lists no pod named %s", host)
		}
		select {
		case <-ctx.Done():
			return run, 0, err
		case <-time.After(batchInterval / 2):
		}
	}
}

func hostnameOf(pod string) string {
	return strings.TrimRight(pod[:min(len(pod), maxHostname)], "-.")
}
