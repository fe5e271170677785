package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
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

		var t table
		t.add(bold.of("Name"), plain(id.Name))
		t.add(bold.of("Role"), plain(id.Role))
		if len(id.Groups) > 0 {
			t.add(bold.of("Groups"), plain(strings.Join(id.Groups, ", ")))
		}
		t.add(bold.of("Namespace"), plain(cmp.Or(id.Namespace, "(all)")))
		var allowed []string
		for _, p := range id.Permissions {
			allowed = append(allowed, p.Verb+" "+p.Resource)
		}
		t.add(bold.of("May"), plain(cmp.Or(strings.Join(allowed, ", "), "nothing")))
		r.printTable(t)
		return nil
	}, namespaceForm.complete)
}
