// Planstore keeps Terraform and OpenTofu plans, logs and short diffs.
package main

import (
	"os"
	"runtime/debug"

	"github.com/planstore/planstore/internal/cli"
	"github.com/planstore/planstore/internal/runner"
)

// version is stamped into releases with -ldflags "-X main.version=…".
var version string

func main() {
	runner.RunAsHelper()
	os.Exit(cli.Main(buildVersion()))
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
