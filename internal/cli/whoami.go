package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/pkg/client"
)

func whoamiCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "whoami [NS]",
		Short: "Say who the server takes you for, and what you may do",
		Args:  argsBetween(0, 1),
	}, func(ctx context.Context, r *remote, args []string) error {
		ref, err := namespaceForm.parseOptional(args)
		if err != nil {
			return err
		}
		id, err := r.api.WhoAmI(ctx, ref.Namespace)
		if err != nil {
			return err
		}
		if r.asJSON {
			r.printJSON(id)
			return nil
		}
		r.printTable(identityTable(id))
		if len(id.Claims) > 0 {
			r.printf("")
			r.printTable(claimsTable(id.Claims))
		}
		return nil
	}, namespaceForm.complete)
}

func identityTable(id client.Identity) (t table) {
	t.add(bold.of("Name"), plain(id.Name))
	if id.DisplayName != "" {
		t.add(bold.of("Known as"), plain(id.DisplayName))
	}
	t.add(bold.of("Role"), plain(id.Role))
	if len(id.Groups) > 0 {
		t.add(bold.of("Groups"), plain(strings.Join(id.Groups, ", ")))
	}
	for _, g := range id.Grants {
		t.add(bold.of("Granted"), plain(strings.Join(g.Roles, ", ")+" in "+strings.Join(g.Namespaces, ", ")))
	}
	t.add(bold.of("Namespace"), plain(cmp.Or(id.Namespace, "(all)")))
	var allowed []string
	for _, p := range id.Permissions {
		allowed = append(allowed, p.Verb+" "+p.Resource)
	}
	none := "nothing"
	if id.Namespace == "" && len(id.Grants) > 0 {
		none = "nothing in all namespaces; name one, as in 'planstore whoami NS'"
	}
	t.add(bold.of("May"), plain(cmp.Or(strings.Join(allowed, ", "), none)))
	for _, note := range id.Notes {
		t.add(bold.of("Note"), plain(note))
	}
	return t
}

func claimsTable(claims map[string][]string) (t table) {
	t.add(bold.of("Claim"), bold.of("Value"))
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		t.add(plain(name), plain(strings.Join(claims[name], ", ")))
	}
	return t
}
