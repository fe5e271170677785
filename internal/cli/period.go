package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/units"
)

// A period is what --since and --until ask for. A zero end is open.
type period struct{ since, until moment }

func (p *period) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&p.since, "since", "only from this time on: a duration such as 30d, a date (UTC) or an RFC 3339 time")
	cmd.Flags().Var(&p.until, "until", "only before this time; a date stands for its start, and so is left out")
}

func (p *period) isSet() bool { return !p.since.IsZero() || !p.until.IsZero() }

// check keeps a period that holds nothing from passing for one in which nothing happened.
func (p *period) check() error {
	switch {
	case p.since.IsZero():
	case p.since.isAge && p.since.age == 0:
		return usagef("--since 0s would match nothing: give a longer time, or leave it out")
	case p.since.After(time.Now()):
		return usagef("--since is in the future, and would match nothing: check the date, which is in UTC")
	case !p.until.IsZero() && !p.since.Before(p.until.Time):
		return usagef("--since must come before --until; for one whole day, give --until the day after")
	}
	return nil
}

// A moment is a flag that takes a time.
type moment struct {
	time.Time
	// isAge is set if it was given as the duration age.
	isAge bool
	age   time.Duration
}

func (*moment) Type() string   { return "TIME" }
func (*moment) String() string { return "" }

func (m *moment) Set(text string) error {
	at, err := units.ParseMoment(text, time.Now())
	age, notAge := units.ParseDuration(text)
	*m = moment{Time: at, isAge: notAge == nil, age: age}
	return err
}

// timeHeading heads a column of formatTime. It is in the zone of the dates that --since takes.
const timeHeading = "TIME (UTC)"

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }
