package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planstore/planstore/pkg/client"
)

// A targetForm says how many parts of NS/LAYER/RUN/ATTEMPT an argument has.
type targetForm struct{ least, most int }

var (
	namespaceForm = targetForm{1, 1}
	layerForm     = targetForm{2, 2}
	readForm      = targetForm{2, 4}
)

func (f targetForm) String() string {
	parts := []string{"NS", "/LAYER", "/RUN", "/ATTEMPT"}
	form := strings.Join(parts[:f.least], "")
	for _, optional := range parts[f.least:f.most] {
		form += "[" + optional
	}
	return form + strings.Repeat("]", f.most-f.least)
}

// parse checks the argument's shape; the server judges the names.
func (f targetForm) parse(arg string) (client.Ref, error) {
	parts := strings.Split(strings.TrimSuffix(arg, "/"), "/")
	if len(parts) < f.least || len(parts) > f.most || slices.Contains(parts, "") {
		return client.Ref{}, usagef("%q: want %s", arg, f)
	}
	// In NS/LAYER/$RUN, an unset variable must not come to mean the latest run, or all of them.
	if strings.HasSuffix(arg, "/") && f.least > 1 && len(parts) < f.most {
		return client.Ref{}, usagef("%q ends in a slash: name what follows it, or leave the slash out", arg)
	}
	parts = append(parts, "", "", "")
	return client.Ref{Namespace: parts[0], Layer: parts[1], Run: parts[2], Attempt: parts[3]}, nil
}

// parseOptional is parse for a first argument that may be left out. An empty
// one is refused, so that an unset shell variable does not mean "everything".
func (f targetForm) parseOptional(args []string) (client.Ref, error) {
	if len(args) == 0 {
		return client.Ref{}, nil
	}
	return f.parse(args[0])
}

// isExact reports whether ref leaves nothing for the server to choose.
func isExact(ref client.Ref) bool {
	return cmp.Or(ref.Run, client.Latest) != client.Latest && cmp.Or(ref.Attempt, client.Latest) != client.Latest
}

func artifactNames() []string {
	return []string{string(client.PlanJSON), string(client.PlanBin), string(client.PrettyPlan), string(client.ShortDiff), string(client.RunLog)}
}

func parseArtifact(arg string) (client.Artifact, error) {
	if !slices.Contains(artifactNames(), arg) {
		return "", usagef("artifact %q: want one of %s", arg, strings.Join(artifactNames(), ", "))
	}
	return client.Artifact(arg), nil
}
