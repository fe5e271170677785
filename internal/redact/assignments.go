package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/planstore/planstore/internal/lex"
)

// nameBefore returns the name that the '=' or ':' at i assigns to, where that
// starts, and where its closing quote, if it has one, ends.
func (s *scanner) nameBefore(i int) (name []byte, start, end int) {
	end = back(s.text, i, isBlank)
	if end > 0 && s.text[end-1] == ']' {
		end--
	}
	nameEnd := back(s.text, end, func(b byte) bool { return isQuote(b) || isBackslash(b) })
	// Dashes before it are a flag's or a diff's.
	name = bytes.TrimLeft(s.text[back(s.text, nameEnd, isNameByte):nameEnd], "-")
	return name, nameEnd - len(name), end
}

// pairName looks at what follows "name =". If that names a credential, the
// "value" beside it is one.
func (s *scanner) pairName(i int) int {
	name, start, _ := s.nameBefore(i)
	certain := isName(name, "name")
	if !certain && (!s.forView || !IsPairName(name) || s.pairEnd > i && !s.pairFilled) {
		return 0
	}
	// In a diff, an added name shares its value with the removed one above it.
	named := s.pairEnd > i && !s.pairFilled && s.marker(start) == '+' && s.marker(max(0, back(s.text, start, isInLine)-1)) == '-'
	s.pairRefers = !named
	for at, n := i+1, 0; at > 0 && n < 2; n++ { // a plan shows the old name and then the new one
		start := lex.Skip(s.near(at), at, isPadding)
		end := lex.Skip(s.near(start), start, func(b byte) bool { return isNameByte(b) || b == '/' || b == '[' || b == ']' })
		if s.namesCredential(s.text[start:end]) {
			named = true
			s.pairRefers = s.pairRefers && refersToSecret(s.text[start:end])
		}
		at = s.afterArrow(end)
	}
	s.pairEnd = 0
	s.pairFilled = false
	if named {
		s.pairEnd = i + maxPairGap
	}
	if !certain {
		return 0 // "api_key" ends so too
	}
	return i + 1
}

// assignment masks the value after the '=' or ':' at i, if the name calls for it.
func (s *scanner) assignment(i int) int {
	name, start, _ := s.nameBefore(i)
	if s.pairEnd > i && (isName(name, "value") || s.forView && IsPairValue(name)) && (!s.pairFilled || s.marker(start) == '+') {
		filled := s.pairFilled
		s.pairFilled = true
		s.inPair = true
		end := s.assigned(i, true)
		s.inPair = false
		if s.next.at == i && !s.next.until.isSet() {
			s.next.pairFilled = filled // it will be tried again
		}
		s.pairEnd = max(end, i) + maxPairGap
		return end
	}
	if s.namesCredential(name) || s.inQuery(start) && (string(name) == "sig" || bytes.HasSuffix(name, []byte("Signature"))) {
		return s.assigned(i, false)
	}
	return 0
}

func (s *scanner) inQuery(name int) bool {
	return name > 0 && (s.text[name-1] == '?' || s.text[name-1] == '&')
}

// assigned masks what follows the '=' or ':' at i, unless that assigns nothing.
func (s *scanner) assigned(i int, paired bool) int {
	text := s.text
	name, start, end := s.nameBefore(i)
	bare := start+len(name) == end
	if paired {
		name = []byte("password") // the strictest, as the real name is far behind
	}
	after := i + 1
	if hasPrefix(text[i:], "=>") || hasPrefix(text[i:], ":=") {
		after++
	}
	at := s.gap(after)
	if at < len(text) && !isQuote(text[at]) {
		s.holdInLine(at)
	}
	switch {
	case hasPrefix(text[i:], "== "), text[i] == ':' && bare && string(name) == "PASS": // a test's result
		return 0
	case text[i] == ':' && bare && after == i+1 && (at == after && inARN(text, start) || isAddress(name) || !paired && s.isProse(start, at)):
		return 0
	case text[i] == '=' && bare && end == i && at > after && !bytes.ContainsAny(text[at:min(at+1, len(text))], `"'`):
		return 0 // "TOKEN= command" assigns nothing
	case s.inQuery(start):
		return s.value(name, at, queryStops)
	case text[i] == ':':
		if end := s.blockScalar(start, at); end > 0 {
			return end
		}
		return s.restOfScalar(start, at, s.values(name, at))
	case bare && end == i && at == after && isBare(text[at:]):
		return s.unquoted(name, start, at)
	default:
		return s.values(name, at)
	}
}

// restOfScalar goes on to the end of the line if the word from i to end is masked,
// and starts a plain YAML scalar whose key is at key.
func (s *scanner) restOfScalar(key, i, end int) int {
	text := s.text
	line := back(text, key, func(b byte) bool { return isBlank(b) || isMarker(b) })
	masked := len(s.spans) > 0 && s.spans[len(s.spans)-1] == span{start: i, end: end}
	if !s.forView || !masked || line > 0 && isInLine(text[line-1]) || !hasPrefix(text[end:], " ") || hasPrefix(text[end:], " #") {
		return end
	}
	if s.isHarmless(nil, s.near(i)[i:lex.Skip(s.near(i), i, isInLine)]) {
		return end
	}
	return s.maskUntil(end, terminator{stops: "\r\n"})
}

// unquoted masks the value at i of "name=value", which may stand in a
// connection string or within the quotes of something larger.
func (s *scanner) unquoted(name []byte, start, i int) int {
	text := s.text
	if end := s.settingEnd(start, i); end > 0 {
		return s.mask(i, end)
	}
	t := enclosingQuote(text, i-1)
	if !t.isSet() {
		return s.values(name, i)
	}
	if end, open := t.end(text, i); !open && s.isHarmless(name, text[i:end]) {
		return end
	}
	end := s.maskUntil(i, t)
	s.holdInLine(end)
	if end+1 < len(text) && isQuote(text[end]) && lex.IsAlnum(text[end+1]) {
		return s.maskUntil(end, terminator{stops: wordStops}) // the word goes on
	}
	return end
}

// settingEnd returns the end of the value at i if the next setting of a
// connection string follows it, and otherwise 0. A password may hold semicolons,
// so an unfamiliar setting counts only where another stands before the name.
func (s *scanner) settingEnd(name, i int) int {
	text := s.near(i)
	if hasPrefix(text[i:], "{") { // ODBC's way of quoting
		i = lex.Skip(text, i, func(b byte) bool { return b != '}' && isInLine(b) })
	}
	for ; i < len(text) && isInLine(text[i]) && text[i] != '"'; i++ {
		if text[i] != ';' && (text[i] != ',' || !s.forView) {
			continue
		}
		end := lex.Skip(text, i+1, func(b byte) bool { return lex.IsLetter(b) || b == ' ' })
		key := bytes.TrimSpace(text[i+1 : end])
		if hasPrefix(text[end:], "=") && (isConnectionSetting(key) || len(key) >= 4 && name > 0 && text[name-1] == ';' && text[i] == ';') {
			return i
		}
	}
	return 0
}

// authorization masks the value of that header, but not its scheme.
func (s *scanner) authorization(i int) int {
	name, _, _ := s.nameBefore(i)
	if !isName(name, "authorization") && !isName(name, "proxy-authorization") {
		return 0
	}
	end := s.headerValue(s.gap(i + 1))
	if at := s.afterArrow(end); end > 0 && at > 0 {
		return max(end, s.headerValue(at))
	}
	return end
}

func (s *scanner) headerValue(i int) int {
	start := lex.Skip(s.near(i), i, func(b byte) bool { return isQuote(b) || isBackslash(b) || b == '[' })
	end := lex.Skip(s.near(start), start, lex.IsLetter)
	switch strings.ToLower(string(s.text[start:end])) {
	case "basic", "bearer", "token", "negotiate", "apikey":
		if at := s.gap(end); at > end {
			return s.value(nil, at, wordStops)
		}
	}
	if lex.Skip(s.near(start), start, lex.IsWord)-start >= minToken {
		return s.maskUntil(start, terminator{stops: wordStops})
	}
	return 0
}

// isBare reports whether text starts with a value that has no quotes of its own.
func isBare(text []byte) bool {
	quote := lex.Skip(text[:min(len(text), maxName)], 0, isBackslash)
	return quote < len(text) && !isQuote(text[quote]) && !hasPrefix(text, "<<") && syntaxAt(text) == 0
}

func isName(text []byte, name string) bool {
	return len(text) == len(name) && strings.EqualFold(string(text), name)
}

// isProse recognises an error such as "cannot get token: connection refused".
func (s *scanner) isProse(name, value int) bool {
	text := s.text
	if name < 2 || text[name-1] != ' ' || !lex.IsLetter(text[name-2]) {
		return false
	}
	if value == len(text) || !lex.IsLetter(text[value]) {
		return false
	}
	end := lex.Skip(text, value+1, func(b byte) bool { return 'a' <= b && b <= 'z' })
	if end == value+1 && text[value] <= 'Z' { // an abbreviation
		end = lex.Skip(text, end, func(b byte) bool { return 'A' <= b && b <= 'Z' })
	}
	return end+1 < len(text) && (text[end] == ' ' && lex.IsLetter(text[end+1]) || text[end] == ':')
}

// enclosingQuote finds the quote that opens the word with the '=' at i, as in
// 'a=b,password=two words'.
func enclosingQuote(text []byte, i int) (t terminator) {
	quote := back(text, i, func(b byte) bool { return !lex.IsSpace(b) && !isQuote(b) }) - 1
	if quote < 0 || !isQuote(text[quote]) {
		return t
	}
	start := back(text, quote, func(b byte) bool { return b == '\\' })
	if start > 0 && !lex.IsSpace(text[start-1]) && strings.IndexByte(`=:,[("`, text[start-1]) < 0 {
		return t // it closes something
	}
	return terminator{quote: text[quote], escapes: quote - start}
}

// blockScalar masks the lines that belong to the YAML key at key, if its value,
// at i, is a header such as "|-". It returns 0 if not.
func (s *scanner) blockScalar(key, i int) int {
	text := s.text
	near := s.near(i)
	if !hasPrefix(text[i:], "|") && !hasPrefix(text[i:], ">") {
		return 0
	}
	eol := lex.Skip(near, lex.Skip(near, i+1, func(b byte) bool { return lex.IsDigit(b) || b == '-' || b == '+' }), isBlank)
	if hasPrefix(text[eol:], "#") {
		eol = lex.Skip(near, eol, isInLine)
	}
	if eol == len(text) || isInLine(text[eol]) {
		return 0
	}
	undecided := false
	line := back(text, key, isInLine)
	// What stands before the key either starts each line, or else is other text.
	for _, column := range [...]int{back(text, key, isQuote), lex.Skip(text, line, isBlank)} {
		t := terminator{block: true, indent: string(text[line:column])}
		end, open := t.blockEnd(text, eol)
		undecided = undecided || open
		if undecided {
			s.hold(eol)
		}
		if end > eol {
			return s.maskUntil(lex.Skip(text, eol, lex.IsSpace), t)
		}
	}
	if undecided {
		s.resumeAt(s.cursor)
	}
	return eol
}

// inARN recognises the "secret" of "arn:aws:secretsmanager:…:secret:name".
func inARN(text []byte, name int) bool { return name > 0 && text[name-1] == ':' }

// isAddress recognises the start of "random_string.token: Creating...".
func isAddress(name []byte) bool {
	dot := bytes.LastIndexByte(name, '.')
	return dot > 0 && slices.Contains(name[:dot], '_')
}
