package plan

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/planstore/planstore/internal/lex"
)

// A value is JSON that jsontext has validated, still in the decoder's buffer.
// It is walked in place, because a tree or even a copy of one huge resource
// would not fit in memory. A nil value is an absent one.
type value []byte

// kind is the first byte of v, with '0' for any number and 'n' for absent.
func (v value) kind() byte {
	switch {
	case len(v) == 0:
		return 'n'
	case v[0] == '-' || lex.IsDigit(v[0]):
		return '0'
	}
	return v[0]
}

func (v value) isNull() bool      { return v.kind() == 'n' }
func (v value) isTrue() bool      { return v.kind() == 't' }
func (v value) isContainer() bool { return v.kind() == '{' || v.kind() == '[' }

// isEmpty reports whether v is null, "", [] or {}.
func (v value) isEmpty() bool {
	return v.isNull() || string(v) == `""` || v.isContainer() && lex.Skip(v, 1, lex.IsSpace) == len(v)-1
}

// fits reports whether v has at most so many characters besides white space,
// however it is spelt.
func (v value) fits(limit int) bool {
	for i, n := 0, 0; i < len(v) && limit >= 0; i += n {
		r, size := utf8.DecodeRune(v[i:])
		n = size
		if r == '\\' {
			_, n = lex.Unescape(v[i:])
		}
		if !lex.IsSpace(v[i]) {
			limit--
		}
	}
	return limit >= 0
}

// mayHoldTrue is false for a tree of markers that marks nothing.
func (v value) mayHoldTrue() bool { return bytes.Contains(v, []byte("true")) }

// measure returns the length of the value that b starts with, and its depth.
func measure(b []byte) (length, deepest int) {
	switch b[0] {
	case '"':
		return stringLength(b), 0
	case '{', '[':
	default:
		for length < len(b) && !lex.IsSpace(b[length]) && b[length] != ',' && b[length] != ']' && b[length] != '}' {
			length++
		}
		return length, 0
	}
	for i, depth := 0, 0; ; i++ {
		switch b[i] {
		case '"':
			i += stringLength(b[i:]) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1, deepest
			}
		}
	}
}

func stringLength(b []byte) int {
	for i := 1; ; i++ {
		i += bytes.IndexByte(b[i:], '"')
		if lex.BackslashesBefore(b, i)%2 == 0 {
			return i + 1
		}
	}
}

// A cursor steps through an array, or through an object's names and values.
type cursor struct {
	v  value
	at int
}

// open returns a cursor over v, which is empty unless v is of the given kind.
func (v value) open(kind byte) cursor {
	if v.kind() != kind {
		return cursor{}
	}
	return cursor{v, 1}
}

// next returns nil at the end.
func (c *cursor) next() value {
	for ; c.at < len(c.v)-1; c.at++ {
		if b := c.v[c.at]; !lex.IsSpace(b) && b != ',' && b != ':' {
			n, _ := measure(c.v[c.at:])
			c.at += n
			return c.v[c.at-n : c.at]
		}
	}
	return nil
}

func (v value) elements(yield func(value) bool) {
	c := v.open('[')
	for e := c.next(); e != nil && yield(e); e = c.next() {
	}
}

// length counts the elements of an array.
func (v value) length() (n int) {
	for range v.elements {
		n++
	}
	return n
}

func (v value) members(yield func(name, member value) bool) {
	c := v.open('{')
	for name := c.next(); name != nil && yield(name, c.next()); name = c.next() {
	}
}

// get returns the member with the given name. Of duplicates, the last counts.
func (v value) get(name string) (found value) {
	for n, member := range v.members {
		if n.is(name) {
			found = member
		}
	}
	return found
}

// is reports whether v is the string s.
func (v value) is(s string) bool {
	if v.kind() != '"' || len(v) > 6*len(s)+2 {
		return false
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1:len(v)-1]) == s
	}
	return v.text() == s
}

// text returns the start of a string, and "" for anything else.
func (v value) text() string {
	if v.kind() != '"' {
		return ""
	}
	var small [128]byte
	text, _ := unquote(small[:0], v.quoted(), maxName+1)
	return string(text)
}

// quoted returns what stands between a string's quotes.
func (v value) quoted() []byte { return v[1 : len(v)-1] }

// unquote decodes quoted until dst has about limit bytes, and returns the rest.
func unquote(dst, quoted []byte, limit int) (text, rest []byte) {
	for len(quoted) > 0 && len(dst) < limit {
		if quoted[0] == '\\' {
			r, n := lex.Unescape(quoted)
			dst = utf8.AppendRune(dst, r)
			quoted = quoted[n:]
			continue
		}
		n := min(len(quoted), limit-len(dst))
		if i := bytes.IndexByte(quoted[:n], '\\'); i >= 0 {
			n = i
		}
		dst = append(dst, quoted[:n]...)
		quoted = quoted[n:]
	}
	return dst, quoted
}

// compareNames orders the strings that a and b start with by their text,
// reading no further than the first difference.
func compareNames(a, b []byte) int {
	same := 1
	for a[same] == b[same] && a[same] != '"' && a[same] != '\\' && a[same] < utf8.RuneSelf {
		same++
	}
	for a, b = a[same:], b[same:]; ; {
		ra, na := firstRune(a)
		rb, nb := firstRune(b)
		if ra != rb || na == 0 {
			return cmp.Compare(ra, rb)
		}
		a, b = a[na:], b[nb:]
	}
}

func firstRune(quoted []byte) (r rune, length int) {
	switch quoted[0] {
	case '"':
		return -1, 0
	case '\\':
		return lex.Unescape(quoted)
	}
	return utf8.DecodeRune(quoted)
}

// An order holds the offsets of an object's names, sorted by name. It is kept
// apart from the object so that a small one can stay on the stack.
type order []uint32

// order uses spare if that is large enough.
func (v value) order(spare order) order {
	if v.kind() != '{' {
		return nil
	}
	names := spare[:0]
	if len(v) > 1<<20 { // count first, as growing would leave much garbage
		size := 0
		for range v.members {
			size++
		}
		names = make(order, 0, size)
	}
	c := v.open('{')
	for name := c.next(); name != nil; name = c.next() {
		names = append(names, uint32(c.at-len(name)))
		c.next()
	}
	slices.SortFunc(names, func(a, b uint32) int {
		return cmp.Or(compareNames(v[a:], v[b:]), cmp.Compare(a, b))
	})
	return names
}

// earlier returns name or the next of object's names, whichever sorts first.
// Either runs on to the end of its object.
func (o order) earlier(object, name value) value {
	if len(o) > 0 && (name == nil || compareNames(object[o[0]:], name) < 0) {
		return object[o[0]:]
	}
	return name
}

// take returns the member with the given name, if any, and the names after it.
func (o order) take(object, name value) (member value, rest order) {
	for ; len(o) > 0; o = o[1:] {
		comparison := compareNames(object[o[0]:], name)
		if comparison > 0 {
			break
		}
		if comparison == 0 {
			c := cursor{object, int(o[0])}
			c.next()
			member = c.next()
		}
	}
	return member, o
}

// plainNumber spells equal numbers alike: 1e3 and 1000.0 as 1000. It works on
// the digits, since Terraform's numbers are more precise than a float64.
func (v value) plainNumber() []byte {
	const longest = 400
	if len(v) > longest || !bytes.ContainsAny(v, ".eE") {
		return v
	}
	mantissa, exponent, scientific := bytes.Cut(bytes.ToLower(v), []byte("e"))
	shift, err := strconv.Atoi(string(exponent))
	if scientific && (err != nil || shift < -longest || shift > longest) {
		return v
	}
	mantissa, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	padding := bytes.Repeat([]byte("0"), max(shift, -shift))
	digits := slices.Concat(padding, whole, fraction, padding)
	point := len(padding) + len(whole) + shift

	var plain []byte
	if negative {
		plain = append(plain, '-')
	}
	whole = bytes.TrimLeft(digits[:point], "0")
	if len(whole) == 0 {
		whole = []byte("0")
	}
	plain = append(plain, whole...)
	fraction = bytes.TrimRight(digits[point:], "0")
	if len(fraction) > 0 {
		plain = append(append(plain, '.'), fraction...)
	}
	return plain
}
