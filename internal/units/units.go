// Package units reads the durations and sizes that people type.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// maxDuration is a hundred years, which keeps sums of durations from overflowing.
const maxDuration = 36500 * Day

// ParseDuration reads a Go duration that may start with a count of days, such
// as "30d" or "1d12h". It is never negative.
func ParseDuration(s string) (time.Duration, error) {
	invalid := fmt.Errorf("%.40q is not a duration from 0s to 36500d; write one like 30d, 12h or 90s", s)
	var total time.Duration
	rest := s
	if days, after, found := strings.Cut(s, "d"); found {
		n, err := strconv.ParseUint(days, 10, 16)
		if err != nil {
			return 0, invalid
		}
		total, rest = time.Duration(n)*Day, after
		if rest == "" {
			rest = "0s"
		}
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || d > maxDuration-total {
		return 0, invalid
	}
	return total + d, nil
}

// FormatDuration writes d in a form that ParseDuration reads.
func FormatDuration(d time.Duration) string {
	if d > 0 && d%Day == 0 {
		return fmt.Sprintf("%dd", d/Day)
	}
	return d.String()
}

// ParseSize reads a positive number of bytes, such as "2GiB", "500MB" or "1024".
func ParseSize(s string) (int64, error) {
	n, err := humanize.ParseBytes(s)
	// humanize drops commas, which would read "1,5GiB" as 15 GiB.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(s, ",") {
		return 0, fmt.Errorf("%.40q is not a size above zero; write one like 512MiB or 1.5GiB", s)
	}
	return int64(n), nil
}

// FormatSize writes n bytes for a person.
func FormatSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
