package units

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2026, 10, 3, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2d": "2026-10-01T12:00:00Z", "2026-10-01": "2026-10-01T00:00:00Z",
		"2026-10-01T09:00:00+02:00": "2026-10-01T07:00:00Z", "2026-10-01T09:00:00 02:00": "2026-10-01T07:00:00Z",
		"yesterday": "", "01/10/2026": "", "2026-13-01": "", "0001-01-01": "",
	} {
		got, err := ParseMoment(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
