// Package wildcard matches patterns in which only * is special.
package wildcard

import "strings"

// Match reports whether all of value fits pattern, in which * stands for any text.
// It takes time that is linear in the two.
func Match(pattern, value string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return value == head
	}
	value, fits := strings.CutPrefix(value, head)
	for fits {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(value, part)
		}
		_, value, fits = strings.Cut(value, part)
	}
	return false
}
