package server

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/retention"
	"github.com/planstore/planstore/internal/units"
)

// options reads a query. It keeps the first error, and the names that it was asked for.
type options struct {
	r     *request
	known []string
	err   error
}

func (o *options) fail(name, rule string) {
	o.err = cmp.Or[error](o.err, &artifact.InvalidError{Param: name, Value: o.r.query.Get(name), Rule: rule})
}

// text never takes an empty value for the default: it is usually an unset shell variable.
func (o *options) text(name, fallback string) string {
	o.known = append(o.known, name)
	if !o.r.query.Has(name) {
		return fallback
	}
	value := o.r.query.Get(name)
	if value == "" {
		o.fail(name, "must have a value, or be left out")
	}
	return value
}

func (o *options) flag(name string) bool {
	value, err := strconv.ParseBool(o.text(name, "false"))
	if err != nil {
		o.fail(name, "must be true or false")
	}
	return value
}

func (o *options) duration(name, fallback string) time.Duration {
	d, err := units.ParseDuration(o.text(name, fallback))
	if err != nil {
		o.fail(name, "must be a duration from 0s to 36500d, such as 30d or 12h")
	}
	return d
}

func (o *options) count(name, fallback string) int {
	text := o.text(name, fallback)
	if text == "all" {
		return retention.KeepAll
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		o.fail(name, `must be a number from 0 to 2147483647, or "all"`)
	}
	return int(n)
}

// number returns -1 for a parameter that is not given.
func (o *options) number(name string, most int64) int64 {
	text := o.text(name, "")
	if !o.r.query.Has(name) {
		return -1
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil || int64(n) > most {
		o.fail(name, fmt.Sprintf("must be a number from 0 to %d", most))
	}
	return int64(n)
}

// moment returns the zero time for a parameter that is not given.
func (o *options) moment(name string) time.Time {
	text := o.text(name, "")
	if text == "" {
		return time.Time{}
	}
	t, err := units.ParseMoment(text, time.Now())
	if err != nil {
		o.fail(name, "must be a duration such as 90d, a date such as 2026-10-01, or a time such as 2026-10-01T09:00:00Z")
	}
	return t
}

// oneOf returns the empty string for a parameter that is not given.
func (o *options) oneOf(name string, values ...string) string {
	text := o.text(name, "")
	if text != "" && !slices.Contains(values, text) {
		o.fail(name, "must be one of "+strings.Join(values, ", "))
	}
	return text
}

func (o *options) commit() string {
	const shortest, longest = 7, 255
	commit := o.text("commit", "")
	if commit != "" && (len(commit) < shortest || len(commit) > longest) {
		o.fail("commit", fmt.Sprintf("must be a commit, or its first %d characters or more", shortest))
	}
	return commit
}
