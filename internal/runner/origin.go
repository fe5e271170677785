package runner

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/planstore/planstore/pkg/api"
	"github.com/planstore/planstore/pkg/client"
)

// FindOrigin fills in the commit, branch and URL that a record lacks, from the
// git checkout at dir and the variables of GitHub Actions or GitLab. A value
// that the server would refuse is left out, since nobody asked for it.
func FindOrigin(ctx context.Context, record *client.Record, dir string) {
	trigger := firstSet(api.MaxCommit, "GITHUB_SHA", "CI_COMMIT_SHA")
	commit := cmp.Or(git(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD"), trigger)
	record.Commit = cmp.Or(record.Commit, commit)
	if record.Branch == "" {
		record.Branch = firstSet(api.MaxBranch, "GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
	}
	// The ref that started the job says nothing of another commit.
	if record.Branch == "" && (trigger == "" || trigger == commit) {
		record.Branch = firstSet(api.MaxBranch, "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CI_COMMIT_BRANCH")
	}
	if record.Branch == "" {
		record.Branch = git(ctx, dir, "symbolic-ref", "--short", "--quiet", "HEAD")
	}
	if record.URL == "" {
		address := firstSet(api.MaxURL, "CI_JOB_URL", "CI_PIPELINE_URL")
		if id := os.Getenv("GITHUB_RUN_ID"); id != "" {
			address = fit(api.MaxURL, os.Getenv("GITHUB_SERVER_URL")+"/"+os.Getenv("GITHUB_REPOSITORY")+"/actions/runs/"+id)
		}
		if (client.Record{URL: address}).CheckText() == nil {
			record.URL = address
		}
	}
}

func firstSet(limit int, variables ...string) string {
	for _, name := range variables {
		if value := fit(limit, os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// fit returns value if the server would accept it, and otherwise nothing.
func fit(limit int, value string) string {
	value = strings.TrimSpace(value)
	if len(value) > limit || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return ""
	}
	return value
}

// git returns what git prints, or nothing where there is no git or no checkout.
func git(ctx context.Context, dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = toolEnvironment()
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return fit(api.MaxBranch, string(out))
}
