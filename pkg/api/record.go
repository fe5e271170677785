package api

import "time"

// The limits on records and live logs.
const (
	// MaxRecord is the most bytes of JSON in a record.
	MaxRecord = 16 << 10
	// MaxLabels is the most labels in a record.
	MaxLabels = 20
	// MaxAppend is the most bytes that one request adds to a live log.
	MaxAppend = 1 << 20
	// MaxTail is the most lines that can be asked for from the end of a log.
	MaxTail = 100_000
)

// A RunState says how far an attempt has come.
type RunState string

// The states of an attempt.
const (
	Running   RunState = "running"
	Succeeded RunState = "succeeded"
	Failed    RunState = "failed"
	// Lost is how a running attempt reads once its runner has been silent for
	// too long. It cannot be written, and the attempt may come back.
	Lost RunState = "lost"
	// Refused is the state of a pod of Burrito's that was denied its plan for want
	// of approval. Only the server writes it, when the pod's log arrives.
	Refused RunState = "refused"
)

// A Record is what an attempt's runner says happened.
type Record struct {
	// Action is KindPlan or KindApply.
	Action   Kind     `json:"action"`
	State    RunState `json:"state"`
	ExitCode *int     `json:"exitCode,omitempty"`
	// Plan is the plan that an apply applies, in the same layer.
	Plan *PlanSource `json:"plan,omitempty"`
	// Speculative marks a plan that is not to be applied, such as a pull request's.
	Speculative bool `json:"speculative,omitempty"`
	// SHA256 has, in hexadecimal, the digests of the PlanBin and PlanJSON that
	// a plan uploaded or an apply fetched.
	SHA256 map[Artifact]string `json:"sha256,omitempty"`
	// Tool is the program that ran, such as "tofu" or "terragrunt".
	Tool      string `json:"tool,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Mocked marks a plan that was made from Terragrunt's mock outputs.
	Mocked bool `json:"mocked,omitempty"`
	// Cancelled marks an attempt whose runner was told to stop.
	Cancelled bool `json:"cancelled,omitempty"`

	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// URL is an http or https address, such as that of the pipeline's job.
	URL    string            `json:"url,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`

	// The server sets the rest, whatever it is sent. Actor and Repository are
	// the person and the repository that a CI job's token names.
	By         string    `json:"by,omitempty"`
	Actor      string    `json:"actor,omitempty"`
	Repository string    `json:"repository,omitempty"`
	Pod        string    `json:"pod,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	Finished   time.Time `json:"finished,omitzero"`

	// Job and Claim tell the attempt's runner from others of the same caller.
	// They never leave the server.
	Job   string `json:"-"`
	Claim string `json:"-"`
}

// A LogSize confirms that an append is stored.
type LogSize struct {
	// Size counts all the bytes of the log so far.
	Size int64 `json:"size"`
}
