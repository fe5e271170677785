package cli

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

const (
	completionTimeout = 3 * time.Second
	maxCompletions    = 200
)

// An argCompleter suggests values for one argument, given those before it and
// what is typed so far. It keeps quiet about errors, as a shell expects.
type argCompleter func(ctx context.Context, api *client.Client, args []string, typed string) ([]string, cobra.ShellCompDirective)

func (c *connection) completeArgs(completers []argCompleter) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		api, err := c.open(cmd, client.Options{MaxTries: 1})
		if err != nil || len(args) >= len(completers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		return completers[len(args)](ctx, api, args, typed)
	}
}

// complete suggests the next part of a target.
func (f targetForm) complete(ctx context.Context, api *client.Client, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	parts := strings.Split(typed, "/")
	depth := len(parts)
	parent := strings.TrimSuffix(typed, parts[depth-1])
	start := parts[depth-1]
	var names []string
	switch {
	case depth > f.most:
	case depth == 1:
		names = namesStarting(start, api.Namespaces(ctx), func(n client.Namespace) string { return n.Name })
	case depth == 2:
		names = namesStarting(start, api.Layers(ctx, parts[0]), func(l client.Layer) string { return l.Name })
	case depth == 3:
		names = runsStarting(ctx, api, parts[0], parts[1], start)
	default:
		run, _ := api.Run(ctx, parts[0], parts[1], parts[2])
		for _, attempt := range run.Attempts {
			if number := strconv.Itoa(attempt.Number); strings.HasPrefix(number, start) {
				names = append(names, number)
			}
		}
	}
	for i, name := range names {
		names[i] = parent + name
		if depth < f.least {
			names[i] += "/"
		}
	}
	directive := cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	if depth < f.most {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return names, directive
}

// completeRun suggests runs of the layer in the first argument.
func completeRun(ctx context.Context, api *client.Client, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	ref, err := layerForm.parse(args[0])
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return runsStarting(ctx, api, ref.Namespace, ref.Layer, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func completeArtifact(_ context.Context, _ *client.Client, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(artifactNames(), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func completeFile(context.Context, *client.Client, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func runsStarting(ctx context.Context, api *client.Client, namespace, layer, start string) []string {
	return namesStarting(start, api.Runs(ctx, namespace, layer), func(r client.Run) string { return r.Name })
}

func namesStarting[T any](start string, items iter.Seq2[T, error], nameOf func(T) string) []string {
	var names []string
	for item, err := range items {
		if err != nil || len(names) == maxCompletions {
			break
		}
		if name := nameOf(item); strings.HasPrefix(name, start) {
			names = append(names, printable(name))
		}
	}
	return names
}
