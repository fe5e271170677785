package client

import "github.com/planstore/planstore/pkg/api"

// The types of plan views, which package [api] describes.
type (
	Counts           = api.Counts
	Action           = api.Action
	PlanSource       = api.PlanSource
	Summary          = api.Summary
	Resource         = api.Resource
	Output           = api.Output
	Changes          = api.Changes
	ResourceChange   = api.ResourceChange
	OutputChange     = api.OutputChange
	AttributeChange  = api.AttributeChange
	ListChange       = api.ListChange
	Diff             = api.Diff
	Verdict          = api.Verdict
	DiffPair         = api.DiffPair
	Caveats          = api.Caveats
	Invocation       = api.Invocation
	InvocationChange = api.InvocationChange
	Check            = api.Check
	CheckFailure     = api.CheckFailure
	Line             = api.Line
	LineKind         = api.LineKind
)

// The constants of plan views, which package [api] describes.
const (
	ActionCreate       = api.ActionCreate
	ActionUpdate       = api.ActionUpdate
	ActionDelete       = api.ActionDelete
	ActionReplace      = api.ActionReplace
	ActionForget       = api.ActionForget
	ActionCreateForget = api.ActionCreateForget
	ActionRead         = api.ActionRead
	ActionImport       = api.ActionImport
	ActionMove         = api.ActionMove
	ActionInvoke       = api.ActionInvoke
	TriggerInvoke      = api.TriggerInvoke
	VerdictSame        = api.VerdictSame
	VerdictDifferent   = api.VerdictDifferent
	VerdictUnsure      = api.VerdictUnsure
	LineContext        = api.LineContext
	LineAdded          = api.LineAdded
	LineRemoved        = api.LineRemoved
	LineChanged        = api.LineChanged
	LineElided         = api.LineElided
)
