package render

import (
	"cmp"
	"regexp"
	"strings"
)

// Who names a caller briefly: a CI job by its person and repository, a service
// account as NAMESPACE/NAME, and any other token by its subject and its issuer's
// host. The result is still a tenant's text.
func Who(by, actor, repository string) string {
	switch {
	case actor != "" && repository != "":
		return actor + " in " + repository
	case actor != "" || repository != "":
		return cmp.Or(actor, repository)
	}
	if account, ok := strings.CutPrefix(by, "system:serviceaccount:"); ok {
		return strings.Replace(account, ":", "/", 1)
	}
	if parts := issuerAndSubject.FindStringSubmatch(by); parts != nil {
		return parts[2] + " at " + parts[1]
	}
	return by
}

var issuerAndSubject = regexp.MustCompile(`^https?://([^/#]+)[^#]*#(.+)$`)

var gitHash = regexp.MustCompile(`^[0-9a-f]{12,}$`)

// ShortCommit abbreviates a hash as git does, and only shortens any other name.
func ShortCommit(commit string) string {
	if gitHash.MatchString(commit) {
		return commit[:8]
	}
	return Shorten(commit, 24)
}
