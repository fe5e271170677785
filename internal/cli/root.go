// Package cli is the planstore command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that os.Args names and returns its exit code.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root := &cobra.Command{Use: "planstore", Version: version, SilenceUsage: true, SilenceErrors: true}
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "planstore:", err)
		if _, ok := err.(badUsage); ok {
			return 2
		}
		return 1
	}
	return 0
}

type badUsage struct{ error }

// usageError marks err as the caller's mistake, which exits with 2.
func usageError(err error) error { return badUsage{err} }
