package client

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
)

// A Ref names an attempt. On reads, an empty Run or Attempt means [Latest];
// uploads need both.
type Ref struct {
	Namespace string
	Layer     string
	Run       string
	// Attempt is a decimal number, counted from "0".
	Attempt string
}

// At returns the Ref of another attempt in the same layer. Use it to fetch the
// very plan that a [Summary] described.
func (r Ref) At(run string, attempt int) Ref {
	r.Run = run
	r.Attempt = strconv.Itoa(attempt)
	return r
}

// String returns NAMESPACE/LAYER/RUN/ATTEMPT.
func (r Ref) String() string {
	return r.Namespace + "/" + r.Layer + "/" + cmp.Or(r.Run, Latest) + "/" + cmp.Or(r.Attempt, Latest)
}

// checkExact refuses a Ref that cannot be written to.
func (r Ref) checkExact() error {
	if r.Run == "" || r.Run == Latest || r.Attempt == "" || r.Attempt == Latest {
		return invalidf("cannot upload to %s: name the run and the attempt", r)
	}
	return nil
}

// inLayer returns RUN[/ATTEMPT], or nothing if r names neither.
func (r Ref) inLayer() string {
	if r.Attempt == "" {
		return r.Run
	}
	return cmp.Or(r.Run, Latest) + "/" + r.Attempt
}

// A BundleRef names the git bundle of one revision of a repository.
type BundleRef struct {
	Namespace  string
	Repository string
	// GitRef is a branch or a tag, and may hold slashes.
	GitRef   string
	Revision string
}

// A route is a request's path and query, or the reason why there is none.
type route struct {
	path  string
	query url.Values
	err   error
}

func (r route) join(literal string) route {
	r.path += "/" + literal
	return r
}

// named appends a collection and the name of one of its members. The server
// judges names; refused here are only those that would lead to another route.
func (r route) named(collection, what, name string) route {
	if r.err == nil && (name == "" || name == "." || name == ".." || strings.ContainsAny(name, `/\`)) {
		r.err = invalidf("%s %q: a name cannot be empty, \".\" or \"..\", or hold a slash", what, name)
	}
	return r.join(collection).join(url.PathEscape(name))
}

// with adds a query parameter, unless value is empty.
func (r route) with(key, value string) route {
	if value != "" {
		query := url.Values{key: {value}}
		for k, v := range r.query {
			if k != key {
				query[k] = v
			}
		}
		r.query = query
	}
	return r
}

func (r route) String() string {
	if len(r.query) == 0 {
		return r.path
	}
	return r.path + "?" + r.query.Encode()
}

func v1() route { return route{path: "/v1"} }

func namespaceRoute(namespace string) route {
	return v1().named("namespaces", "namespace", namespace)
}

func layerRoute(namespace, layer string) route {
	return namespaceRoute(namespace).named("layers", "layer", layer)
}

func runRoute(namespace, layer, run string) route {
	return layerRoute(namespace, layer).named("runs", "run", run)
}

func (r Ref) route() route {
	return runRoute(r.Namespace, r.Layer, cmp.Or(r.Run, Latest)).named("attempts", "attempt", cmp.Or(r.Attempt, Latest))
}

func (r Ref) artifactRoute(artifact Artifact) route {
	switch artifact {
	case PlanJSON, PlanBin, PrettyPlan, ShortDiff, RunLog:
		return r.route().join(string(artifact))
	}
	return route{err: invalidf("artifact %q: want plan.json, plan.bin, pretty.plan, short.diff or run.log", artifact)}
}

func (b BundleRef) route() route {
	return namespaceRoute(b.Namespace).
		named("repositories", "repository", b.Repository).
		named("bundles", "revision", b.Revision).
		with("ref", b.GitRef)
}

// locate returns the attempt that an artifact's Content-Location names.
func (r Ref) locate(location string) (Ref, bool) {
	path, _, _ := strings.Cut(location, "?")
	parts := strings.Split(path, "/")
	if len(parts) < 5 {
		return Ref{}, false
	}
	parts = parts[len(parts)-5:] // runs/RUN/attempts/N/ARTIFACT
	r.Run, r.Attempt = parts[1], parts[3]
	return r, parts[0] == "runs" && parts[2] == "attempts"
}
