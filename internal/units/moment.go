package units

import (
	"fmt"
	"strings"
	"time"
)

// ParseMoment reads a time as people give one: a duration before now, a date
// (its start, in UTC) or an RFC 3339 time.
func ParseMoment(s string, now time.Time) (time.Time, error) {
	if age, err := ParseDuration(s); err == nil {
		return now.Add(-age), nil
	}
	// The "+" of an offset reads as a space in a query that was not escaped.
	s = strings.ReplaceAll(s, " ", "+")
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, s); err == nil && t.Year() >= 1700 && t.Year() <= 2200 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time; give a duration such as 90d, a date such as 2026-10-01, or a time such as 2026-10-01T09:00:00Z", s)
}
