package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/service"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a server's settings before it is deployed",
		Long: `Check a server's settings before it is deployed.

Doctor takes the settings of serve and needs no server. It writes and deletes
one scratch object, and reads a sample of what is stored.`,
		Example: `  planstore doctor --storage s3://plans
  planstore doctor --burrito-config config.yaml --kubeconfig ~/.kube/config`,
		Args: argsBetween(0, 0),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	settings := service.NewSettings(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.Load(); err != nil {
			return usageError(err)
		}
		con := newConsole(cmd)
		var checks []service.Check
		failed := 0
		service.Doctor(cmd.Context(), settings, func(c service.Check) {
			checks = append(checks, c)
			if c.Result == "fail" {
				failed++
			}
			if !*asJSON {
				con.printf("%-4s  %-19s  %s", c.Result, c.Name, printable(c.Detail))
			}
		})
		if *asJSON {
			con.printJSON(checks)
		}
		if failed > 0 {
			return fmt.Errorf("%d of %d checks failed; mend what they name, and run this again", failed, len(checks))
		}
		return con.err
	}
	return cmd
}
