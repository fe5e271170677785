package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/envelope"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen",
		Short: "Print a new age identity for --encryption-key-file",
		Long: `Print a new age identity for --encryption-key-file.

Keep a copy somewhere safe: what it encrypts cannot be read without it.`,
		Example:           `  (umask 077; planstore keygen > keys.txt)`,
		Args:              argsBetween(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			identity, public, err := envelope.GenerateKey()
			if err != nil {
				return err
			}
			con := newConsole(cmd)
			con.printf("# created: %s", time.Now().UTC().Format(time.RFC3339))
			con.printf("# public key: %s", public)
			con.printf("%s", identity)
			return con.err
		},
	}
}
