package auth

import "slices"

// A GrantRole is a set of permissions that a grant can give. The chart has a ClusterRole for each.
type GrantRole string

// The roles of grants.
const (
	ViewerRole   GrantRole = "viewer"
	PreviewRole  GrantRole = "preview"
	PlannerRole  GrantRole = "planner"
	ApplierRole  GrantRole = "applier"
	ApproverRole GrantRole = "approver"
	RunnerRole   GrantRole = "runner"
	AdminRole    GrantRole = "admin"
)

// GrantRoles lists every role, the narrow ones first.
func GrantRoles() []GrantRole {
	return []GrantRole{ViewerRole, PreviewRole, PlannerRole, ApplierRole, ApproverRole, RunnerRole, AdminRole}
}

// Permissions returns what the role allows, which is nothing for an unknown one.
func (r GrantRole) Permissions() []Permission {
	switch r {
	case ViewerRole:
		return []Permission{ListRuns, GetRuns, GetViews}
	case PreviewRole:
		return []Permission{ListRuns, GetRuns, CreatePreviews}
	case PlannerRole:
		return []Permission{ListRuns, GetRuns, CreatePlans}
	case ApplierRole:
		return []Permission{ListRuns, GetRuns, GetArtifacts, CreateApplies}
	case ApproverRole:
		return []Permission{CreateApprovals}
	case RunnerRole:
		return []Permission{ListRuns, GetRuns, GetViews, GetArtifacts, CreateArtifacts, GetBundles}
	case AdminRole:
		return append(RunnerRole.Permissions(), DeleteRuns, CreateBundles, Maintain)
	}
	return nil
}

func (r GrantRole) allows(p Permission) bool { return slices.Contains(r.Permissions(), p) }
