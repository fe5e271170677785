// Package ansi reads the escape sequences that programs leave in their logs.
package ansi

import (
	"regexp"
	"strconv"
	"strings"
)

// MaxLength is the most bytes in a sequence.
const MaxLength = 64

// Conceal is the style that hides text.
const Conceal = 8

// A Sequence is a control sequence, such as "\x1b[1;31m".
type Sequence struct {
	Length int
	// Styles are the codes of a well-formed sequence that sets colours or
	// styles, and nil for any other. A colour from a larger palette is 38 or 48 alone.
	Styles []int
}

var controlSequence = regexp.MustCompile(`^\x1b\[([0-9;:?]*)([A-Za-z])`)

// Parse reads the sequence that text begins with, if it does.
func Parse(text []byte) (Sequence, bool) {
	m := controlSequence.FindSubmatch(text[:min(len(text), MaxLength)])
	if m == nil {
		return Sequence{}, false
	}
	s := Sequence{Length: len(m[0])}
	if m[2][0] == 'm' {
		s.Styles = parseStyles(strings.Split(string(m[1]), ";"))
	}
	return s, true
}

func parseStyles(parameters []string) (styles []int) {
	const highest = 107
	for len(parameters) > 0 {
		code, err := strconv.Atoi("0" + parameters[0])
		if err != nil || code > highest {
			return nil
		}
		length := 1
		if code == 38 || code == 48 {
			length = paletteLength(parameters)
		}
		if length == 0 {
			return nil
		}
		styles = append(styles, code)
		parameters = parameters[length:]
	}
	return styles
}

// paletteLength counts the parameters of "38;5;N" or "38;2;R;G;B". It is 0 for anything else.
func paletteLength(parameters []string) int {
	length := 0
	switch {
	case len(parameters) >= 3 && parameters[1] == "5":
		length = 3
	case len(parameters) >= 5 && parameters[1] == "2":
		length = 5
	}
	for _, p := range parameters[:length] {
		if _, err := strconv.Atoi(p); err != nil {
			return 0
		}
	}
	return length
}
