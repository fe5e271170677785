package ansi

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string][]int{
		"\x1b[m":                  {0},
		"\x1b[01;31m":             {1, 31},
		"\x1b[008m":               {Conceal},
		"\x1b[38;5;8;48;2;8;8;8m": {38, 48},
		"\x1b[38;5;1;8m":          {38, Conceal},
		"\x1b[38;8m":              nil,
		"\x1b[38;5;?m":            nil,
		"\x1b[4:8m":               nil,
		"\x1b[264m":               nil,
		"\x1b[2K":                 nil,
	} {
		got, ok := Parse([]byte(text + "more"))
		if !ok || got.Length != len(text) || !slices.Equal(got.Styles, want) {
			t.Errorf("%q gives %v, %v; want the styles %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "a\x1b[m", "\x1b]8;;", "\x1b[1", "\x1b[" + strings.Repeat("1;", MaxLength) + "m"} {
		if got, ok := Parse([]byte(text)); ok {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
