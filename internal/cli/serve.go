package cli

import (
	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/service"
)

func serveCommand(version string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server.

Every flag is also a variable (--max-artifact-size is PLANSTORE_MAX_ARTIFACT_SIZE)
and a key in the --config file. A flag beats a variable, which beats the file.`,
		Example: `  planstore serve
  planstore serve --listen :8080 --storage s3://plans --tenant '*/terraform-runner'
  planstore serve --burrito-config /etc/burrito/config.yaml`,
		Args: argsBetween(0, 0),
	}
	settings := service.NewSettings(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.Load(); err != nil {
			return usageError(err)
		}
		return service.Serve(cmd.Context(), settings, version, cmd.ErrOrStderr())
	}
	return cmd
}
