package redact

import (
	"bytes"

	"github.com/planstore/planstore/internal/lex"
)

// queryKey masks the value of the parameter at i, if that looks generated.
func (s *scanner) queryKey(i int) int {
	start := lex.Skip(s.text, i+1, lex.IsLetter) + len("=")
	if end := lex.Skip(s.near(start), start, lex.IsWord); end-start < minToken || !looksGenerated(s.text[start:end]) {
		return 0
	}
	return s.maskUntil(start, terminator{stops: queryStops})
}

// addressPassword masks the password of "user:password@tcp(host)", whose '@' is at i.
func (s *scanner) addressPassword(i int) int {
	start := back(s.text, i, func(b byte) bool { return !lex.IsSpace(b) && b != '"' })
	if colon := bytes.IndexByte(s.text[start:i], ':'); colon >= 0 {
		return s.mask(start+colon+1, i)
	}
	return 0
}

// quotedNext masks the string whose quote ends the keyword at i.
func (s *scanner) quotedNext(i int) int {
	return s.value(nil, i+bytes.IndexByte(s.text[i:], '\''), wordStops)
}

// netrcPassword masks the last word of "login NAME password WORD".
func (s *scanner) netrcPassword(i int) int {
	user := back(s.text, back(s.text, i, isBlank), isInWord)
	if !endsWithAny(s.text[:user], "login ") {
		return 0
	}
	return s.value(nil, s.gap(i+len("password")), wordStops)
}

// element masks the text of the XML element whose opening tag ends at i.
func (s *scanner) element(i int) int {
	start := back(s.text, i, isNameByte)
	name := s.text[start:i]
	if start == 0 || s.text[start-1] != '<' || !s.namesCredential(name) {
		return 0
	}
	s.holdInLine(i + 1)
	end := lex.Skip(s.text, i+1, func(b byte) bool { return b != '<' && isInLine(b) })
	if !hasPrefix(s.text[end:], "</") || s.isHarmless(name, s.text[i+1:end]) {
		return 0
	}
	return s.mask(i+1, end)
}

// encoded masks the run of base64 around i if it is a text with a credential in
// it, such as a machine's user data or a private key.
func (s *scanner) encoded(keywords *keywordIndex, i int) {
	start := max(s.decoded, back(s.text, i, isBase64))
	end := base64End(s.text, i)
	s.decoded = end
	// Other text may be joined to the front, so try each alignment.
	for from := i; from < i+4; from++ {
		if !startsText(s.text[from : i+minToken]) {
			continue
		}
		var plain layer
		plain.unbase64(s.text[start+(from-start)%4 : end])
		if found, _ := new(scanner).scan(keywords, plain.text, cursor{}); len(found) > 0 {
			s.mask(start, end)
			return
		}
	}
}

// startsText quickly rules out most words: base64 of ASCII has the top bit of each byte clear.
func startsText(run []byte) bool {
	for ; len(run) >= 4; run = run[4:] {
		if base64Digits[run[0]]&32|base64Digits[run[1]]&8|base64Digits[run[2]]&2 != 0 {
			return false
		}
	}
	return true
}
