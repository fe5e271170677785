package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/planstore/planstore/pkg/client"
)

// The server's limits on a record's fields, in bytes.
const (
	maxCommit = 255
	maxBranch = 400
	maxURL    = 2048
	maxKey    = 63
	maxName   = 255 // of a tool or a workspace
	maxValue  = 1024
)

// CheckOrigin refuses what the server would. A server that is away could only
// say so after the command has started.
func CheckOrigin(record client.Record) error {
	check := func(what, value string, limit int) error {
		if value != "" && fit(limit, value) == "" {
			return fmt.Errorf("%s %.40q: want at most %d bytes of text, with no control character", what, value, limit)
		}
		return nil
	}
	problems := []error{check("commit", record.Commit, maxCommit), check("branch", record.Branch, maxBranch), check("url", record.URL, maxURL)}
	if record.URL != "" && !isWebAddress(record.URL) {
		problems = append(problems, errors.New("url: want an http or https address, with no user or password"))
	}
	if len(record.Labels) > client.MaxLabels {
		problems = append(problems, fmt.Errorf("%d labels: want at most %d", len(record.Labels), client.MaxLabels))
	}
	for key, value := range record.Labels {
		problems = append(problems, check("label", key, maxKey), check("label's value", value, maxValue))
	}
	return errors.Join(problems...)
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}

// FindOrigin fills in the commit, branch and URL that a record lacks, from the
// git checkout at dir and the variables of GitHub Actions or GitLab. A value
// that the server would refuse is left out, since nobody asked for it.
func FindOrigin(ctx context.Context, record *client.Record, dir string) {
	trigger := firstSet(maxCommit, "GITHUB_SHA", "CI_COMMIT_SHA")
	commit := cmp.Or(git(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD"), trigger)
	record.Commit = cmp.Or(record.Commit, commit)
	if record.Branch == "" {
		record.Branch = firstSet(maxBranch, "GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
	}
	// The ref that started the job says nothing of another commit.
	if record.Branch == "" && (trigger == "" || trigger == commit) {
		record.Branch = firstSet(maxBranch, "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CI_COMMIT_BRANCH")
	}
	if record.Branch == "" {
		record.Branch = git(ctx, dir, "symbolic-ref", "--short", "--quiet", "HEAD")
	}
	if record.URL == "" {
		address := firstSet(maxURL, "CI_JOB_URL", "CI_PIPELINE_URL")
		if id := os.Getenv("GITHUB_RUN_ID"); id != "" {
			address = fit(maxURL, os.Getenv("GITHUB_SERVER_URL")+"/"+os.Getenv("GITHUB_REPOSITORY")+"/actions/runs/"+id)
		}
		if isWebAddress(address) {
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
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return fit(maxBranch, string(out))
}
