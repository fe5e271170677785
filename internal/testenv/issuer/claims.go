package issuer

import (
	"math/rand/v2"
	"strconv"
)

// The repository and the person in the claims below.
const (
	Repository   = "example/infra"
	RepositoryID = "4711"
	Actor        = "developer"
)

func newID() string { return strconv.Itoa(1 + rand.N(1<<30)) }

// GitHubPush returns the claims of a new job for a push to main.
func GitHubPush() Claims {
	return Claims{
		"sub": "repo:" + Repository + ":ref:refs/heads/main", "event_name": "push",
		"repository": Repository, "repository_id": RepositoryID, "repository_owner": "example", "repository_owner_id": "47",
		"ref": "refs/heads/main", "ref_type": "branch", "ref_protected": "true",
		"job_workflow_ref": Repository + "/.github/workflows/infra.yml@refs/heads/main",
		"actor":            Actor, "actor_id": "11",
		"run_id": newID(), "run_attempt": "1", "check_run_id": newID(),
	}
}

// GitHubPullRequest returns the claims of a new job for a pull request.
func GitHubPullRequest() Claims {
	return GitHubPush().With(Claims{
		"sub": "repo:" + Repository + ":pull_request", "event_name": "pull_request",
		"ref": "refs/pull/7/merge", "ref_protected": "false", "head_ref": "change", "base_ref": "main",
		"job_workflow_ref": Repository + "/.github/workflows/infra.yml@refs/pull/7/merge",
	})
}

// GitLabPush returns the claims of a new job for a push to main.
func GitLabPush() Claims {
	return Claims{
		"sub": "project_path:" + Repository + ":ref_type:branch:ref:main", "pipeline_source": "push",
		"project_path": Repository, "project_id": RepositoryID, "namespace_path": "example", "namespace_id": "47",
		"ref": "main", "ref_type": "branch", "ref_path": "refs/heads/main", "ref_protected": "true",
		"user_login": Actor, "user_id": "11", "user_email": Actor + "@example.com", "groups_direct": []string{"example/sre"},
		"pipeline_id": newID(), "job_id": newID(), "runner_id": 1,
	}
}

// GitLabMergeRequest returns the claims of a new job for a merge request.
func GitLabMergeRequest() Claims {
	return GitLabPush().With(Claims{
		"sub": "project_path:" + Repository + ":ref_type:branch:ref:change", "pipeline_source": "merge_request_event",
		"ref": "change", "ref_path": "refs/heads/change", "ref_protected": "false",
	})
}

// Person returns the claims of name@example.com, in groups.
func Person(name string, groups ...string) Claims {
	return Claims{"sub": "id-of-" + name, "email": name + "@example.com", "email_verified": true, "groups": groups}
}
