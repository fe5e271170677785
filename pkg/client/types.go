package client

import "github.com/planstore/planstore/pkg/api"

// The types of the API, which package [api] describes.
type (
	Record       = api.Record
	RunState     = api.RunState
	LogSize      = api.LogSize
	LayerState   = api.LayerState
	LastApply    = api.LastApply
	PlanBrief    = api.PlanBrief
	Hit          = api.Hit
	SearchPage   = api.SearchPage
	Gap          = api.Gap
	Artifact     = api.Artifact
	Kind         = api.Kind
	Page[T any]  = api.Page[T]
	Namespace    = api.Namespace
	Layer        = api.Layer
	Run          = api.Run
	Attempt      = api.Attempt
	ArtifactInfo = api.ArtifactInfo
	Receipt      = api.Receipt
	Identity     = api.Identity
	Permission   = api.Permission
	StatusFilter = api.StatusFilter
	LayerStatus  = api.LayerStatus
	PlanStatus   = api.PlanStatus
	EventType    = api.EventType
	Event        = api.Event
	Totals       = api.Totals
	Problem      = api.Problem
)

// The constants of the API, which package [api] describes.
const (
	MaxRecord             = api.MaxRecord
	MaxLabels             = api.MaxLabels
	MaxAppend             = api.MaxAppend
	MaxTail               = api.MaxTail
	MaxPattern            = api.MaxPattern
	Running               = api.Running
	Succeeded             = api.Succeeded
	Failed                = api.Failed
	Lost                  = api.Lost
	Refused               = api.Refused
	OnlyRunning           = api.OnlyRunning
	OnlyFailed            = api.OnlyFailed
	OnlyDrifted           = api.OnlyDrifted
	AwaitingApproval      = api.AwaitingApproval
	StateRunning          = api.StateRunning
	StateLost             = api.StateLost
	StateFailed           = api.StateFailed
	StateUnknown          = api.StateUnknown
	StateErrored          = api.StateErrored
	StateDestroys         = api.StateDestroys
	StatePending          = api.StatePending
	StateApplied          = api.StateApplied
	StateOutdated         = api.StateOutdated
	StateAwaitingApproval = api.StateAwaitingApproval
	StateDrifted          = api.StateDrifted
	StateNoChanges        = api.StateNoChanges
	StateNoPlan           = api.StateNoPlan
	CodeConflict          = api.CodeConflict
	CodeImporting         = api.CodeImporting
	Latest                = api.Latest
	PlanJSON              = api.PlanJSON
	PlanBin               = api.PlanBin
	PrettyPlan            = api.PrettyPlan
	ShortDiff             = api.ShortDiff
	RunLog                = api.RunLog
	KindPlan              = api.KindPlan
	KindApply             = api.KindApply
	KindFailed            = api.KindFailed
	AllLayers             = api.AllLayers
	Pending               = api.Pending
	Destroys              = api.Destroys
	EventProgress         = api.EventProgress
	EventDelete           = api.EventDelete
	EventRewrite          = api.EventRewrite
	EventIndex            = api.EventIndex
	EventSkip             = api.EventSkip
	EventFailure          = api.EventFailure
	EventResult           = api.EventResult
	EventError            = api.EventError
	CodeInvalid           = api.CodeInvalid
	CodeDigestMismatch    = api.CodeDigestMismatch
	CodePrecondition      = api.CodePrecondition
	CodeIncompleteBody    = api.CodeIncompleteBody
	CodeUnauthenticated   = api.CodeUnauthenticated
	CodeForbidden         = api.CodeForbidden
	CodeNotFound          = api.CodeNotFound
	CodeNoRoute           = api.CodeNoRoute
	CodeMethodNotAllowed  = api.CodeMethodNotAllowed
	CodeAttemptTaken      = api.CodeAttemptTaken
	CodeNotApproved       = api.CodeNotApproved
	CodeSuperseded        = api.CodeSuperseded
	CodeChanged           = api.CodeChanged
	CodeTooLarge          = api.CodeTooLarge
	CodeBadEncoding       = api.CodeBadEncoding
	CodeBadRange          = api.CodeBadRange
	CodeNotAPlan          = api.CodeNotAPlan
	CodeDamaged           = api.CodeDamaged
	CodeUndecryptable     = api.CodeUndecryptable
	CodeUnencrypted       = api.CodeUnencrypted
	CodeInternal          = api.CodeInternal
	CodeStoreUnavailable  = api.CodeStoreUnavailable
	CodeAuthUnavailable   = api.CodeAuthUnavailable
	CodeOverloaded        = api.CodeOverloaded
)

// The errors of the API, which package [api] describes.
var (
	ErrConflict        = api.ErrConflict
	ErrAttemptTaken    = api.ErrAttemptTaken
	ErrNotApproved     = api.ErrNotApproved
	ErrSuperseded      = api.ErrSuperseded
	ErrNotFound        = api.ErrNotFound
	ErrInvalid         = api.ErrInvalid
	ErrUnauthenticated = api.ErrUnauthenticated
	ErrForbidden       = api.ErrForbidden
	ErrTooLarge        = api.ErrTooLarge
	ErrNotAPlan        = api.ErrNotAPlan
	ErrDamaged         = api.ErrDamaged
	ErrUnavailable     = api.ErrUnavailable
	ErrIncomplete      = api.ErrIncomplete
)
