package api

import "encoding/json"

// Counts are a plan's totals, as Terraform and OpenTofu print them. A
// replacement is one add and one destroy.
type Counts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	Import  int `json:"import"`
	Forget  int `json:"forget"`
	Move    int `json:"move"`
	// Invoke counts the invocations of Terraform's actions.
	Invoke int `json:"invoke"`
}

// An Action is what a plan does to a resource or an output. One that this
// version does not know is given as the plan's own words, joined by commas.
type Action string

// The actions.
const (
	ActionCreate  Action = "create"
	ActionUpdate  Action = "update"
	ActionDelete  Action = "delete"
	ActionReplace Action = "replace"
	ActionForget  Action = "forget"
	// ActionCreateForget creates an object and forgets the one before it.
	ActionCreateForget Action = "create-forget"
	ActionRead         Action = "read"
	ActionImport       Action = "import" // an import and nothing else
	ActionMove         Action = "move"   // a move and nothing else
	// ActionInvoke runs one of Terraform's actions. It stands among resources
	// only in a Diff and among deferred changes.
	ActionInvoke Action = "invoke"
)

// A PlanSource names the attempt that a result was derived from.
type PlanSource struct {
	Run     string `json:"run"`
	Attempt int    `json:"attempt"`
}

// A Summary says what a plan does. It holds no attribute values.
type Summary struct {
	PlanSource
	Counts
	// HasChanges is also true for a plan that only moves, imports, forgets,
	// changes outputs, invokes actions or defers changes, or is Unexplained.
	HasChanges bool `json:"hasChanges"`
	Errored    bool `json:"errored"`
	// Unexplained and Partial are as in Caveats.
	Unexplained bool `json:"unexplained,omitempty"`
	Partial     bool `json:"partial,omitempty"`
	// Drifted is set when Drift is more than null against empty.
	Drifted bool `json:"drifted"`
	// SHA256 is the digest of plan.bin in the attempt's record, if it has one.
	SHA256 string `json:"sha256,omitempty"`
	// Replaced is set when a plan file no longer has the recorded digest.
	Replaced bool `json:"replaced,omitempty"`
	// Fingerprint is equal for two plans that list the same changes. Sensitive
	// values and the configuration are left out of it; see Verdict.
	Fingerprint      string     `json:"fingerprint"`
	TerraformVersion string     `json:"terraformVersion,omitempty"`
	Resources        []Resource `json:"resources"`
	Outputs          []Output   `json:"outputs"`
	// Drift is what changed outside Terraform.
	Drift []Resource `json:"drift"`
	// Actions are the invocations of Terraform's actions.
	Actions      []Invocation `json:"actions"`
	FailedChecks []Check      `json:"failedChecks"`
	// Deferred changes are left to a later plan. Their Reason says why.
	Deferred []Resource `json:"deferred"`
}

// Caveats are reasons not to take a plan's list of changes for all that it does.
type Caveats struct {
	// Errored is set when planning failed part of the way.
	Errored bool `json:"errored,omitempty"`
	// Unexplained is set when the plan says that it can be applied, but nothing
	// that this version reads in it says what that would do.
	Unexplained bool `json:"unexplained,omitempty"`
	// Partial is set when the plan says that another must follow it, as after -target.
	Partial bool `json:"partial,omitempty"`
}

// An Invocation is one run of one of Terraform's actions.
type Invocation struct {
	Address string `json:"address"`
	// Trigger is TriggerInvoke, or an event and a resource: "after_update of aws_instance.web".
	Trigger string `json:"trigger"`
}

// TriggerInvoke is the Trigger of an action that was asked for with -invoke.
const TriggerInvoke = "invoke"

// A Check is a check block, or an object with conditions, that fails.
type Check struct {
	Address string `json:"address"`
}

// A Resource is one object that a plan acts on.
type Resource struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Deposed tells a deposed object from the current one at the same address.
	Deposed             string `json:"deposed,omitempty"`
	PreviousAddress     string `json:"previousAddress,omitempty"`
	Importing           bool   `json:"importing,omitempty"`
	CreateBeforeDestroy bool   `json:"createBeforeDestroy,omitempty"`
	// Reason is the plan's action_reason, such as "replace_because_tainted".
	Reason string `json:"reason,omitempty"`
	// Deferred is set on a change that is left to a later plan.
	Deferred bool `json:"deferred,omitempty"`
	// ReplacePaths are the attributes that force a replacement.
	ReplacePaths []string `json:"replacePaths,omitempty"`
}

// An Output is a root module output that a plan changes.
type Output struct {
	Name      string `json:"name"`
	Action    Action `json:"action"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// Changes are a plan's changed attributes, with secrets masked.
type Changes struct {
	PlanSource
	Caveats
	// Withheld says why no values are shown, if none are.
	Withheld  string           `json:"withheld,omitempty"`
	Resources []ResourceChange `json:"resources"`
	Outputs   []OutputChange   `json:"outputs"`
	// Drift leaves out the attributes that differ only as null from empty.
	Drift        []ResourceChange   `json:"drift"`
	Actions      []InvocationChange `json:"actions"`
	FailedChecks []CheckFailure     `json:"failedChecks"`
	Deferred     []ResourceChange   `json:"deferred"`
}

// An InvocationChange is an invocation with its configuration.
type InvocationChange struct {
	Invocation
	Attributes []AttributeChange `json:"attributes"`
}

// A CheckFailure is a failed check with the messages of its conditions.
type CheckFailure struct {
	Check
	Messages []string `json:"messages"`
}

// A ResourceChange is a resource with its changed attributes.
type ResourceChange struct {
	Resource
	// Identity is the attributes that name the object, where the plan leaves
	// them alone: `id = "i-0abc", name = "web"`.
	Identity string `json:"identity,omitempty"`
	// Import says which object is imported: `id = "i-0abc"`, or its identity.
	Import string `json:"import,omitempty"`
	// Kept shows other attributes that stay as they are: the object's tags, or
	// all of them if it is imported.
	Kept       []Line            `json:"kept,omitempty"`
	Attributes []AttributeChange `json:"attributes"`
	// Unchanged counts the attributes, and members of changed ones, that are not shown.
	Unchanged int `json:"unchanged,omitempty"`
}

// An OutputChange is an output with the changed parts of its value.
type OutputChange struct {
	Output
	Attributes []AttributeChange `json:"attributes"`
	// Unchanged is as in a ResourceChange.
	Unchanged int `json:"unchanged,omitempty"`
}

// An AttributeChange is one value before and after.
type AttributeChange struct {
	// Path is written as in HCL: tags.env, ports[0]. An index is the element's
	// in the new list or, if it is removed, in the old one.
	Path string `json:"path"`
	// Before and After are JSON values, left out where there is none. A
	// sensitive one is the string "(sensitive)". They are null only for a null
	// member or element that comes or goes.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	// Unknown is set when the new value is known only after apply.
	Unknown bool `json:"unknown,omitempty"`
	// Sensitive is set when either value is masked, wholly or in part.
	Sensitive         bool `json:"sensitive,omitempty"`
	ForcesReplacement bool `json:"forcesReplacement,omitempty"`
	// Element names the list element that the value lies in: `name = "web"`.
	Element string `json:"element,omitempty"`
	// Note is what a reader should know besides, such as that only the value's
	// sensitivity changes.
	Note string `json:"note,omitempty"`
	// Lines show the change within a value that does not fit on one: a string
	// that holds JSON or several lines, or a large list element.
	Lines []Line `json:"lines,omitempty"`
	// List is set where an element joins or leaves a list or set. People are
	// shown the list's lines in place of all the attributes that name it.
	List *ListChange `json:"list,omitempty"`
}

// A ListChange shows the elements that join and leave a list or set, among their
// neighbours. Only the first attribute that names it has more than its Path.
type ListChange struct {
	Path  string `json:"path"`
	Note  string `json:"note,omitempty"`
	Lines []Line `json:"lines,omitempty"`
}

// A Line is one line of the difference within a value, with its indentation.
type Line struct {
	Kind LineKind `json:"kind"`
	Text string   `json:"text"`
}

// A LineKind says what happens to a line.
type LineKind string

// The kinds of line.
const (
	LineContext LineKind = "context"
	LineAdded   LineKind = "added"
	LineRemoved LineKind = "removed"
	LineChanged LineKind = "changed" // something masked in it changes
	LineElided  LineKind = "elided"  // it stands for lines that are left out, and says so
)

// A Verdict says whether applying two plans would do the same thing.
type Verdict string

// The verdicts.
const (
	VerdictSame Verdict = "same"
	// VerdictDifferent means that the changes differ, if only in a hidden value.
	VerdictDifferent Verdict = "different"
	// VerdictUnsure means that the changes agree, but something else that decides
	// what an apply does differs or cannot be read.
	VerdictUnsure Verdict = "unsure"
)

// A Diff says how two plans differ, with secrets masked.
type Diff struct {
	From PlanSource `json:"from"`
	To   PlanSource `json:"to"`
	// Verdict is empty from a server that is too old to give one.
	Verdict Verdict `json:"verdict"`
	// Reasons say why the verdict is not VerdictSame. They hold names, in
	// backquotes, and no values.
	Reasons []string `json:"reasons"`
	// FromReplaced and ToReplaced are as Replaced in a Summary.
	FromReplaced bool `json:"fromReplaced,omitempty"`
	ToReplaced   bool `json:"toReplaced,omitempty"`
	// Same is set when the changes have the same fingerprint. That leaves out
	// sensitive values and the configuration, so decide by Verdict.
	Same        bool    `json:"same"`
	FromCaveats Caveats `json:"fromCaveats,omitzero"`
	ToCaveats   Caveats `json:"toCaveats,omitzero"`
	// Withheld says why no values are shown, if none are.
	Withheld string `json:"withheld,omitempty"`
	// New changes are only in To, and Gone ones only in From. Outputs stand
	// among them with addresses such as "output.name", invocations with their
	// trigger as the Reason, and deferred changes with Deferred set.
	New       []ResourceChange `json:"new"`
	Gone      []ResourceChange `json:"gone"`
	Different []DiffPair       `json:"different"`
}

// A DiffPair is a resource that both plans change, in different ways. Each side
// lists only the attributes on which they disagree.
type DiffPair struct {
	Address string         `json:"address"`
	From    ResourceChange `json:"from"`
	To      ResourceChange `json:"to"`
	// Between compares the long strings that both plans set in place of one
	// value. Before is what From sets, and After what To sets.
	Between []AttributeChange `json:"between,omitempty"`
}
