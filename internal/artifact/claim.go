package artifact

import (
	"fmt"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

const claimFormat = "%d-%016x-%s"

// A Claim is an empty object which says that a runner is beginning an attempt.
// It lies among the probes, where no listing of runs meets it, no job copies
// it, and gc clears what is left behind.
type Claim struct {
	Run      Run
	Attempt  int
	UnixNano int64
	// Owner is a digest in hexadecimal, which is the same for each try of one runner.
	Owner string
}

// Claims returns the folder of the claims to the run's attempts.
func (r Run) Claims() blob.Prefix {
	return Probes().Sub("claims", r.layer.ns.name, r.layer.name, r.name)
}

// Key returns where the claim is stored.
func (c Claim) Key() blob.Key { return c.Run.Claims().Key(c.name()) }

// Time returns when the claim was made.
func (c Claim) Time() time.Time { return time.Unix(0, c.UnixNano) }

// Follows reports whether c was made after other, which is a claim to the same attempt.
func (c Claim) Follows(other Claim) bool { return c.name() > other.name() }

func (c Claim) name() string { return fmt.Sprintf(claimFormat, c.Attempt, c.UnixNano, c.Owner) }

// ParseClaim reads a name listed under r.Claims().
func (r Run) ParseClaim(listed string) (Claim, bool) {
	c := Claim{Run: r}
	_, err := fmt.Sscanf(listed, claimFormat, &c.Attempt, &c.UnixNano, &c.Owner)
	return c, err == nil && c.name() == listed
}
