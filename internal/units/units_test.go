package units

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"30d": 30 * Day, "1d12h": 36 * time.Hour, "0s": 0, "0": 0, "0d": 0, "90m": 90 * time.Minute} {
		got, err := ParseDuration(text)
		if err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
		if again, err := ParseDuration(FormatDuration(got)); err != nil || again != want {
			t.Errorf("%q does not survive formatting: %v, %v", text, again, err)
		}
	}
	for _, text := range []string{"", "30", "d", "-1d", "-5s", "1d-1h", "1.5d", "1w", "40000d", "36500d1h", "1d1d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"2GiB": 2 << 30, "2Gi": 2 << 30, "500MB": 500e6, "1024": 1024, "1.5 KiB": 1536} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "-1", "1,5GiB", "big", "10EiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %v, want an error", text, got)
		}
	}
}
