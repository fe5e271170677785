package auth

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// APIGroup is the group that Roles name. It needs no CustomResourceDefinition.
const APIGroup = "planstore.io"

// Any stands for every namespace.
const Any = "*"

// A Permission is a verb on a resource.
type Permission uint8

// The permissions.
const (
	ListRuns Permission = iota
	GetRuns
	DeleteRuns
	GetViews
	GetArtifacts
	CreateArtifacts
	GetBundles
	CreateBundles
	Maintain
	CreatePreviews
	CreatePlans
	CreateApplies
	CreateApprovals
)

// Permissions lists every permission.
func Permissions() []Permission {
	return []Permission{ListRuns, GetRuns, DeleteRuns, GetViews, GetArtifacts, CreateArtifacts, GetBundles, CreateBundles, Maintain,
		CreatePreviews, CreatePlans, CreateApplies, CreateApprovals}
}

// Rule returns the permission as a Role spells it.
func (p Permission) Rule() (resource, verb string) {
	rule := [...][2]string{
		ListRuns:        {"runs", "list"},
		GetRuns:         {"runs", "get"},
		DeleteRuns:      {"runs", "delete"},
		GetViews:        {"views", "get"},
		GetArtifacts:    {"artifacts", "get"},
		CreateArtifacts: {"artifacts", "create"},
		GetBundles:      {"bundles", "get"},
		CreateBundles:   {"bundles", "create"},
		Maintain:        {"maintenance", "create"},
		CreatePreviews:  {"previews", "create"},
		CreatePlans:     {"plans", "create"},
		CreateApplies:   {"applies", "create"},
		CreateApprovals: {"approvals", "create"},
	}[p]
	return rule[0], rule[1]
}

// An Account is a service account.
type Account struct{ Namespace, Name string }

var accountPattern = regexp.MustCompile(`^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)/[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`)

// ParseAccount reads "namespace/name". The namespace may be Any.
func ParseAccount(s string) (Account, error) {
	if !accountPattern.MatchString(s) {
		return Account{}, fmt.Errorf("%.80q is not a service account; write NAMESPACE/NAME in lower case", s)
	}
	namespace, name, _ := strings.Cut(s, "/")
	return Account{namespace, name}, nil
}

// RBAC asks Kubernetes whether a caller has a permission. An empty namespace means cluster-wide.
type RBAC interface {
	Allows(ctx context.Context, c *Caller, p Permission, namespace string) (bool, error)
}

// A Policy decides what callers may do, by its own rules, the grants that a
// caller's token matches, and RBAC. The first that allows wins.
type Policy struct {
	Admins  []Account
	Tenants []Account
	// SharedRepositories are the namespaces whose bundles every tenant may read.
	SharedRepositories []string
	// RBAC is nil outside a cluster.
	RBAC RBAC
}

// A Role says which rule of a Policy names a caller.
type Role string

// The roles.
const (
	Admin    Role = "admin"
	Tenant   Role = "tenant"
	RBACOnly Role = "rbac"
	// GrantsOnly is the holder of an OpenID token about whom RBAC is not asked.
	GrantsOnly Role = "grants"
)

// Role returns the caller's role.
func (p Policy) Role(c *Caller) Role {
	account, isAccount := c.ServiceAccount()
	switch {
	case c.Local || isAccount && slices.Contains(p.Admins, account):
		return Admin
	case isAccount && (slices.Contains(p.Tenants, account) || slices.Contains(p.Tenants, Account{Any, account.Name})):
		return Tenant
	case c.Token != nil && !p.asksRBAC(c):
		return GrantsOnly
	}
	return RBACOnly
}

// asksRBAC is false for a token that only grants know: its issuer chooses its
// name, which a binding must never be able to match.
func (p Policy) asksRBAC(c *Caller) bool {
	return p.RBAC != nil && (c.Token == nil || c.Token.Person)
}

// IsStranger reports whether the caller can have no permission anywhere. On a
// public issuer, such as GitHub's, anybody can get a token that is valid.
func (p Policy) IsStranger(c *Caller) bool {
	return p.Role(c) == GrantsOnly && len(c.Token.matched) == 0
}

// IsAdmin reports whether the caller administers every namespace, RBAC aside.
func (p Policy) IsAdmin(c *Caller) bool { return p.allowsUnasked(c, Maintain, "") }

// allowsUnasked applies the rules that need no API server.
func (p Policy) allowsUnasked(c *Caller, perm Permission, namespace string) bool {
	if c.Token != nil {
		return slices.ContainsFunc(c.Token.matched, func(g Grant) bool { return g.gives(perm, namespace) })
	}
	role := p.Role(c)
	if role != Tenant || namespace == "" {
		return role == Admin
	}
	account, _ := c.ServiceAccount()
	own := account.Namespace == namespace
	switch perm {
	case ListRuns, GetRuns, GetViews, GetArtifacts, CreateArtifacts:
		return own
	case GetBundles:
		return own || slices.Contains(p.SharedRepositories, namespace) || slices.Contains(p.SharedRepositories, Any)
	}
	return false
}

// Allows reports whether the caller has any of perms in a namespace, or
// cluster-wide if that is empty.
func (p Policy) Allows(ctx context.Context, c *Caller, namespace string, perms ...Permission) (bool, error) {
	if slices.Contains(perms, GetViews) {
		perms = append(slices.Clip(perms), GetArtifacts) // who may read the raw files may read them masked
	}
	if slices.ContainsFunc(perms, func(perm Permission) bool { return p.allowsUnasked(c, perm, namespace) }) {
		return true, nil
	}
	if !p.asksRBAC(c) {
		return false, nil
	}
	for _, perm := range perms {
		if ok, err := p.RBAC.Allows(ctx, c, perm, namespace); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

// Require is Allows with a refusal that names the first of perms.
func (p Policy) Require(ctx context.Context, c *Caller, namespace string, perms ...Permission) error {
	if ok, err := p.Allows(ctx, c, namespace, perms...); ok || err != nil {
		return err
	}
	return p.forbidden(c, namespace, perms)
}
