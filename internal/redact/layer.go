package redact

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/planstore/planstore/internal/lex"
)

// gutter starts each line of Terraform's diagnostics.
const gutter = "│"

// A layer is a text with one disguise taken off, and the way back to it.
type layer struct {
	text []byte
	// from is where each byte of text starts in the source.
	from []int32
}

func (l *layer) reset() { l.text, l.from = l.text[:0], l.from[:0] }

func (l *layer) put(b byte, from int) {
	l.text, l.from = append(l.text, b), append(l.from, int32(from))
}

// room returns the layer's buffers with that length, for the loops that every
// byte goes through and that put would slow.
func (l *layer) room(size int) (text []byte, from []int32) {
	return slices.Grow(l.text[:0], size)[:size], slices.Grow(l.from[:0], size)[:size]
}

// after returns where in the source the first n bytes of text end, for a layer
// that only drops bytes.
func (l *layer) after(n int) int {
	if n == 0 {
		return 0
	}
	return int(l.from[n-1]) + 1
}

// stripColours drops terminal control sequences, and reports false if source
// has none.
func (l *layer) stripColours(source []byte) bool {
	if bytes.IndexByte(source, 0x1b) < 0 {
		return false
	}
	text, from := l.room(len(source))
	n := 0
	for i := 0; i < len(source); i++ {
		if source[i] == 0x1b && i+1 < len(source) && (source[i+1] == '[' || source[i+1] == '(') {
			end := lex.Skip(source, i+2, func(b byte) bool { return '0' <= b && b <= '?' })
			if end < len(source) && lex.IsLetter(source[end]) {
				i = end
				continue
			}
		}
		text[n] = source[i]
		from[n] = int32(i)
		n++
	}
	l.text, l.from = text[:n], from[:n]
	return true
}

// squeeze drops all that indenting and wrapping add. A plus goes too, being a
// space in a URL and the mark of an added line in a plan.
func (l *layer) squeeze(source []byte) {
	text, from := l.room(len(source))
	n := 0
	for i := 0; i < len(source); i++ {
		switch b := source[i]; {
		case isSqueezed(b):
		case b == gutter[0] && hasPrefix(source[i:], gutter):
			i += len(gutter) - 1
		default:
			text[n] = b
			from[n] = int32(i)
			n++
		}
	}
	l.text, l.from = text[:n], from[:n]
}

func isSqueezed(b byte) bool { return b <= ' ' || b == '+' }

// unescape decodes one level of JSON, HCL or shell quoting, and reports whether
// there was any.
func (l *layer) unescape(source []byte) bool {
	if bytes.IndexByte(source, '\\') < 0 && !hasQuoting(source) {
		return false
	}
	l.reset()
	for i, n := 0, 0; i < len(source); i += n {
		n = 1
		switch rest := source[i:]; {
		case hasPrefix(rest, "$${"), hasPrefix(rest, "%%{"):
			n = 2
		case hasPrefix(rest, `'\''`):
			n = 4
		case hasPrefix(rest, `'"'"'`):
			n = 5
		case rest[0] == '\\':
			n = l.putEscape(source, i)
			continue
		}
		l.put(source[i], i)
	}
	return len(l.text) < len(source)
}

// unquote decodes the quoted strings in source, and puts each on lines of its own.
func (l *layer) unquote(source []byte) {
	l.reset()
	for i, n := 0, 0; i < len(source); i += n {
		n = 1
		switch source[i] {
		case '"':
			l.put('\n', i)
		case '\\':
			n = l.putEscape(source, i)
		default:
			l.put(source[i], i)
		}
	}
}

// putEscape decodes the escape at i, and returns its length.
func (l *layer) putEscape(source []byte, i int) int {
	var encoded [utf8.UTFMax]byte
	r, n := lex.Unescape(source[i:])
	for _, b := range utf8.AppendRune(encoded[:0], r) {
		l.put(b, i)
	}
	return n
}

// hasQuoting looks for the escapes that need no backslash.
func hasQuoting(text []byte) bool {
	return bytes.IndexByte(text, '{') >= 0 && (contains(text, "$${") || contains(text, "%%{")) ||
		bytes.IndexByte(text, '\'') >= 0 && contains(text, `'"'"'`)
}

// unpercent decodes URL encoding, and reports whether there was any.
func (l *layer) unpercent(source []byte) bool {
	if bytes.IndexByte(source, '%') < 0 {
		return false
	}
	l.reset()
	for i := 0; i < len(source); i++ {
		if source[i] == '%' {
			if r, ok := lex.HexRune(source[i+1:], 2); ok {
				l.put(byte(r), i)
				i += 2
				continue
			}
		}
		l.put(source[i], i)
	}
	return len(l.text) < len(source)
}

// unbase64 decodes a run in either alphabet, line breaks and all, without a way
// back. Unlike encoding/base64 it takes any fragment.
func (l *layer) unbase64(run []byte) {
	text := l.text[:0]
	var held, bits uint
	for _, b := range run {
		if digit := base64Digits[b]; digit >= 0 {
			held = held<<6 | uint(digit)
			bits += 6
			if bits >= 8 {
				bits -= 8
				text = append(text, byte(held>>bits))
			}
		}
	}
	l.text = text
}

// base64Digits has each digit's value, and -1 for any other byte.
var base64Digits = func() (digits [256]int8) {
	for b := range digits {
		digits[b] = int8(strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", byte(b)))
	}
	digits['-'], digits['_'] = digits['+'], digits['/']
	return digits
}()

func isBase64(b byte) bool { return base64Digits[b] >= 0 }

// base64End returns where the run of base64 that starts at i ends. A line as
// long as those of PEM and MIME goes on in the next.
func base64End(text []byte, i int) int {
	for {
		end := lex.Skip(text, i, isBase64)
		if n := end - i; isWrapWidth(n) && end < len(text) && (text[end] == '\n' || text[end] == '\r') {
			i = lex.Skip(text, end, lex.IsSpace)
			if i < len(text) && isBase64(text[i]) {
				continue
			}
		}
		for padded := end + 2; end < min(padded, len(text)) && text[end] == '='; {
			end++
		}
		return end
	}
}

// isText tells what base64 decodes to from the noise that an ordinary word gives.
func isText(decoded []byte) bool {
	return !slices.ContainsFunc(decoded, func(b byte) bool { return b < ' ' && !lex.IsSpace(b) }) && utf8.Valid(decoded)
}

func isWrapWidth(n int) bool { return n == 64 || n == 76 }

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

func contains(b []byte, part string) bool { return bytes.Contains(b, []byte(part)) }

func isHex(b byte) bool { return lex.IsDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }
