package client

import "time"

// Latest stands for the newest run or attempt on reads.
const Latest = "latest"

// An Artifact is one of the five files that an attempt can hold.
type Artifact string

// The artifacts.
const (
	PlanJSON   Artifact = "plan.json"
	PlanBin    Artifact = "plan.bin"
	PrettyPlan Artifact = "pretty.plan"
	ShortDiff  Artifact = "short.diff"
	RunLog     Artifact = "run.log"
)

// A Kind says what a run did, judged by what it holds.
type Kind string

// The kinds of run.
const (
	KindPlan   Kind = "plan"   // holds a plan file
	KindApply  Kind = "apply"  // holds a short diff and no plan file
	KindFailed Kind = "failed" // holds only logs
)

// A Page is one page of a list. NextCursor is empty on the last page; an
// earlier page may be short or empty.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"nextCursor"`
}

// A Namespace is a Kubernetes namespace that holds at least one run.
type Namespace struct {
	Name string `json:"name"`
}

// A Layer is a Terraform root module that holds at least one run.
type Layer struct {
	Name string `json:"name"`
}

// A Run is one plan or apply of a layer.
type Run struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Time is the run's place in history.
	Time time.Time `json:"time"`
	// Imported is set when Time was taken from stored objects rather than
	// recorded at upload.
	Imported bool `json:"imported,omitempty"`
	// LatestAttempt is the highest attempt.
	LatestAttempt int `json:"latestAttempt"`
	// Artifacts names what any of its attempts holds.
	Artifacts []Artifact `json:"artifacts"`
	// Attempts is filled when one run is asked for, and not in lists.
	Attempts []Attempt `json:"attempts,omitempty"`
}

// An Attempt is one try of a run.
type Attempt struct {
	Number    int            `json:"number"`
	Artifacts []ArtifactInfo `json:"artifacts"`
}

// ArtifactInfo describes a stored artifact.
type ArtifactInfo struct {
	Name Artifact `json:"name"`
	// Size counts the uploaded bytes, before compression and encryption.
	Size int64 `json:"size"`
	// Time is when it was uploaded.
	Time time.Time `json:"time"`
	// Error says why the server cannot open it. Size is then zero.
	Error string `json:"error,omitempty"`
}

// A Receipt confirms that an upload is stored.
type Receipt struct {
	Size int64 `json:"size"`
	// SHA256 is in hexadecimal.
	SHA256 string `json:"sha256"`
}

// An Identity is who the server takes the caller for.
type Identity struct {
	Name   string   `json:"name"`
	UID    string   `json:"uid,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Role is "admin", "tenant", or "rbac" when only Kubernetes RBAC decides.
	Role string `json:"role"`
	// Namespace is where Permissions hold: the one asked about, or else a
	// service account's own. It is empty when they are cluster-wide.
	Namespace   string       `json:"namespace,omitempty"`
	Permissions []Permission `json:"permissions"`
}

// A Permission is a verb on a resource of the API group planstore.io.
type Permission struct {
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
}

// A StatusFilter narrows a status to the layers that need attention.
type StatusFilter string

// The status filters.
const (
	AllLayers StatusFilter = ""
	Pending   StatusFilter = "pending"  // the latest plan has changes, and no apply has followed it
	Destroys  StatusFilter = "destroys" // the latest plan destroys something, and no apply has followed it
)

// LayerStatus is where a layer stands.
type LayerStatus struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	LatestRun Run    `json:"latestRun"`
	// ShortDiff is the start of the latest run's short diff, if it has one.
	ShortDiff string `json:"shortDiff,omitempty"`
	// Plan is nil when the layer holds no plan.
	Plan *PlanStatus `json:"plan,omitempty"`
	// Error says why the short diff cannot be read.
	Error string `json:"error,omitempty"`
}

// PlanStatus describes a layer's latest plan.
type PlanStatus struct {
	Run     string    `json:"run"`
	Attempt int       `json:"attempt"`
	Time    time.Time `json:"time"`
	Counts
	HasChanges bool `json:"hasChanges"`
	Errored    bool `json:"errored"`
	// Applied is set when an apply has followed the plan.
	Applied bool `json:"applied"`
	// Error says why the plan has no counts. Such a plan passes both filters
	// while it is unapplied, since it may do anything.
	Error string `json:"error,omitempty"`
}

// An EventType says what an Event reports.
type EventType string

// The types of event. Every job ends with EventResult or EventError.
const (
	EventProgress EventType = "progress" // Totals so far; also sent as a sign of life
	EventDelete   EventType = "delete"   // gc deleted Path, or would
	EventRewrite  EventType = "rewrite"  // rewrite replaced Path, or would
	EventIndex    EventType = "index"    // reindex added Runs runs to the history of Path
	EventSkip     EventType = "skip"     // Path was left on purpose, for Reason
	EventFailure  EventType = "failure"  // Path could not be handled, for Reason; the job goes on
	EventResult   EventType = "result"   // the job is over; Totals are final
	EventError    EventType = "error"    // the job stopped early, for Reason
)

// An Event is one line of a maintenance job's output.
type Event struct {
	Type EventType `json:"type"`
	// Path is a layer, run or object as the bucket names it, such as
	// "layers/team-a/network/run-1".
	Path    string  `json:"path,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Runs    int64   `json:"runs,omitempty"`
	Objects int64   `json:"objects,omitempty"`
	Bytes   int64   `json:"bytes,omitempty"`
	Totals  *Totals `json:"totals,omitempty"`
}

// Totals counts what a maintenance job did, or in a dry run would do.
type Totals struct {
	DryRun bool `json:"dryRun"`
	// Layers counts the layers examined.
	Layers int64 `json:"layers"`
	// Runs counts the runs deleted by gc, or added to history by reindex.
	Runs int64 `json:"runs"`
	// Bundles counts the git bundles deleted by gc.
	Bundles int64 `json:"bundles"`
	// Objects and Bytes count what gc deleted or rewrite replaced, as stored.
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Bookkeeping counts planstore's own stale objects that were cleared.
	Bookkeeping int64 `json:"bookkeeping"`
	// ImportedLeft counts the runs that gc left only because they are imported.
	ImportedLeft int64 `json:"importedLeft"`
	// Skipped and Failed count EventSkip and EventFailure.
	Skipped int64 `json:"skipped"`
	Failed  int64 `json:"failed"`
}

// A Problem is the body of an error from the REST API (RFC 9457).
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause and the next step.
	Detail string `json:"detail"`
	// Code is one of the Code constants. Programs may rely on it.
	Code string `json:"code"`
	// RequestID finds the request in the server's log.
	RequestID string `json:"requestId,omitempty"`
}

// The codes of a Problem, with the status that each comes with.
const (
	CodeInvalid          = "invalid_request"        // 400
	CodeDigestMismatch   = "digest_mismatch"        // 400
	CodePrecondition     = "precondition_refused"   // 400
	CodeIncompleteBody   = "incomplete_body"        // 400
	CodeUnauthenticated  = "unauthenticated"        // 401
	CodeForbidden        = "forbidden"              // 403
	CodeNotFound         = "not_found"              // 404
	CodeNoRoute          = "no_such_route"          // 404
	CodeMethodNotAllowed = "method_not_allowed"     // 405
	CodeTooLarge         = "too_large"              // 413
	CodeBadRange         = "range_not_satisfiable"  // 416
	CodeNotAPlan         = "not_a_plan"             // 422
	CodeDamaged          = "damaged"                // 500
	CodeUndecryptable    = "undecryptable"          // 500
	CodeUnencrypted      = "unencrypted"            // 500
	CodeInternal         = "internal"               // 500
	CodeStoreUnavailable = "store_unavailable"      // 503
	CodeAuthUnavailable  = "api_server_unavailable" // 503
	CodeOverloaded       = "overloaded"             // 503
)
