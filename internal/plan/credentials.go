package plan

import (
	"bytes"
	"slices"
	"strings"
)

// maxCredentialName bounds how far a pattern looks around a separator.
const maxCredentialName = 256

// A terminator says where a credential ends. It outlives a window, as a
// credential may.
type terminator struct {
	block   bool   // before a line that is not indented past
	indent  string // what stood before a YAML key; or else
	literal string // at this text; or else
	stops   string // at one of these bytes; or else
	quote   byte   // at this quote, with
	escapes int    // so many backslashes before it
}

func (t terminator) isSet() bool { return t != terminator{} }

// Bytes that end an unquoted value, on a command line and in a URL's query.
const (
	wordStops  = " \t\r\n\"'`"
	queryStops = wordStops + "&"
)

// end returns where the credential that goes on at i ends, and whether more of
// it may follow the text.
func (t terminator) end(text []byte, i int) (end int, open bool) {
	if t.block {
		return t.blockEnd(text, i)
	}
	end = t.delimiter(text, i)
	return end, end == len(text)
}

// delimiter returns where the next literal, stop or quote is, or len(text).
func (t terminator) delimiter(text []byte, i int) int {
	if t.literal != "" {
		if n := bytes.Index(text[i:], []byte(t.literal)); n >= 0 {
			return i + n
		}
		return len(text)
	}
	for ; i < len(text); i++ {
		switch b := text[i]; {
		case t.quote == 0:
			// A quote in the middle of a word is part of it.
			if !isAlnum(b) && strings.IndexByte(t.stops, b) >= 0 && (!isQuote(b) || i+1 == len(text) || !isAlnum(text[i+1])) {
				return i
			}
		case b == t.quote && backslashesBefore(text, i)%(2*t.escapes+2) == t.escapes:
			return i - t.escapes
		case b == '\n' && !hasPrefix(text[i+1:], gutter):
			return i
		}
	}
	return i
}

// A credentialScanner finds credentials by their look. It is written out
// because package regexp is too slow for large logs and cannot be resumed.
type credentialScanner struct {
	text  []byte
	spans []span
	// paired is the separator of a value whose name, beside it, is a credential's.
	paired int
}

// scan returns the credentials in text. If until is set, one goes on at resume.
func (c *credentialScanner) scan(text []byte, resume int, until terminator) []span {
	c.text, c.spans, c.paired = text, c.spans[:0], -1
	i := 0
	if until.isSet() {
		i = c.maskUntil(resume, until)
	}
	for i < len(text) {
		next := 0
		switch b := text[i]; {
		case b == ':' && hasPrefix(text[i:], "://"):
			next = c.url(i + len("://"))
		case b == '=' || b == ':':
			next = c.assignment(i)
		case b == '-' && hasPrefix(text[i:], "-----BEGIN "):
			next = c.privateKey(i)
		case b == '-' && (i == 0 || !isWord(text[i-1])):
			next = c.flag(i)
		case isAlnum(b):
			next = max(c.word(i), skip(text, i, isAlnum))
		}
		i = max(i+1, next)
	}
	return c.spans
}

func (c *credentialScanner) mask(start, end int) int {
	if end > start {
		c.spans = append(c.spans, span{start: start, end: end})
	}
	return end
}

func (c *credentialScanner) maskUntil(start int, t terminator) int {
	end, open := t.end(c.text, start)
	if c.mask(start, end); end > start && open {
		c.spans[len(c.spans)-1].until = t
	}
	return end
}

// near returns the text up to a bounded distance past i.
func (c *credentialScanner) near(i int) []byte {
	return c.text[:min(len(c.text), i+maxCredentialName)]
}

// gap skips blanks, and the line break of a wrapped diagnostic.
func (c *credentialScanner) gap(i int) int {
	i = skip(c.text, i, isBlank)
	if next := skip(c.near(i), i, isSpace); next > i && hasPrefix(c.text[next:], gutter) {
		return skip(c.text, next+len(gutter), isBlank)
	}
	return i
}

// url masks the password in the authority that starts at i.
func (c *credentialScanner) url(i int) int {
	text, colon, at := c.text, -1, -1
	for j := i; j < len(text) && !isSpace(text[j]) && text[j] != '"' && !hasPrefix(text[j:], "://"); j++ {
		b := text[j]
		if b == '/' || b == '?' || b == '#' || b == ',' && at >= 0 {
			// Passwords hold these unescaped too, but a port is not a password.
			if at >= 0 || colon < 0 || skip(text, colon+1, isDigit) == j || text[i] == '[' {
				break
			}
		}
		if b == ':' && colon < 0 && at < 0 {
			colon = j
		} else if b == '@' {
			at = j
		}
	}
	const minToken = 32 // a user name that long is a token
	switch {
	case colon >= 0 && at > colon:
		return c.mask(colon+1, at)
	case at-i >= minToken && skip(text, i, isWord) == at && !hasPrefix(text[max(0, i-len("abfss://")):], "abfss"):
		return c.mask(i, at)
	}
	return i
}

// assignment masks the value after the '=' or ':' at i, if the name calls for it.
func (c *credentialScanner) assignment(i int) int {
	text := c.text
	end := back(text, i, isBlank)
	if end > 0 && text[end-1] == ']' {
		end--
	}
	nameEnd := back(text, end, func(b byte) bool { return isQuote(b) || b == '\\' })
	start := back(text, nameEnd, isNameByte)
	name := text[start:nameEnd]
	if bytes.EqualFold(name, []byte("authorization")) || bytes.EqualFold(name, []byte("proxy-authorization")) {
		return c.authorization(c.gap(i + 1))
	}
	if isName(name, "name") {
		c.notePair(i + 1)
		return 0
	}
	inQuery := start > 0 && (text[start-1] == '?' || text[start-1] == '&')
	signs := inQuery && (string(name) == "sig" || bytes.HasSuffix(name, []byte("Signature")))
	if !signs && i != c.paired && !namesCredential(name) || hasPrefix(text[i:], "== ") {
		return 0
	}
	after := i + 1
	if hasPrefix(text[i:], "=>") || hasPrefix(text[i:], ":=") {
		after++
	}
	at := c.gap(after)
	switch bare := nameEnd == end; {
	case text[i] == ':' && bare && after == i+1 && (at == after && inARN(text, start) || isAddress(name) || i != c.paired && c.isProse(start, at)):
		return 0
	case text[i] == '=' && bare && end == i && at > after && !bytes.ContainsAny(text[at:min(at+1, len(text))], `"'`):
		return 0 // "TOKEN= command" assigns nothing
	case inQuery:
		return c.value(at, queryStops)
	case text[i] == ':':
		if end := c.blockScalar(start, at); end > 0 {
			return end
		}
	case bare && end == i && at == after:
		if t := enclosingQuote(text, i); t.isSet() && isBare(text[at:]) {
			if end = c.maskUntil(at, t); end+1 < len(text) && isQuote(text[end]) && isAlnum(text[end+1]) {
				return c.maskUntil(end, terminator{stops: wordStops}) // the word goes on
			}
			return end
		}
	}
	// A plan shows the old value and then the new one.
	end = max(c.value(at, wordStops), at)
	if arrow := skip(c.near(end), end, func(b byte) bool { return isQuote(b) || isBlank(b) }); hasPrefix(text[arrow:], "-> ") {
		return c.value(arrow+len("-> "), wordStops)
	}
	return end
}

// isBare reports whether text starts with a value that has no quotes of its own.
func isBare(text []byte) bool {
	quote := skip(text[:min(len(text), maxCredentialName)], 0, func(b byte) bool { return b == '\\' })
	return quote < len(text) && !isQuote(text[quote]) && !hasPrefix(text, "<<") && harmlessValue(text) == 0
}

// isProse recognises an error such as "cannot get token: connection refused".
func (c *credentialScanner) isProse(name, value int) bool {
	text := c.text
	if name < 2 || text[name-1] != ' ' || !isLetter(text[name-2]) {
		return false
	}
	if value == len(text) || !isLetter(text[value]) {
		return false
	}
	end := skip(text, value+1, func(b byte) bool { return 'a' <= b && b <= 'z' })
	if end == value+1 && text[value] <= 'Z' { // an abbreviation
		end = skip(text, end, func(b byte) bool { return 'A' <= b && b <= 'Z' })
	}
	return end+1 < len(text) && (text[end] == ' ' && isLetter(text[end+1]) || text[end] == ':')
}

// value masks the quoted or bare value at i, and returns where it ends.
func (c *credentialScanner) value(i int, stops string) int {
	text := c.text
	quote := skip(c.near(i), i, func(b byte) bool { return b == '\\' })
	switch {
	case quote >= len(text):
		return 0
	case isQuote(text[quote]):
		return c.maskUntil(quote+1, terminator{quote: text[quote], escapes: quote - i})
	case hasPrefix(text[i:], "<<"):
		tag := skip(c.near(i), i+2, func(b byte) bool { return b == '-' })
		if end := skip(c.near(tag), tag, isAlnum); end > tag && end < len(text) && isSpace(text[end]) {
			return c.maskUntil(skip(text, end, isSpace), terminator{literal: string(text[tag:end])})
		}
	}
	if n := harmlessValue(text[i:]); n > 0 {
		return i + n
	}
	if hasPrefix(text[max(0, i-len(" = ")):], " = ") && isReference(text[i:]) {
		return i
	}
	return c.maskUntil(i, terminator{stops: stops})
}

// authorization masks the value of that header, but not its scheme.
func (c *credentialScanner) authorization(i int) int {
	start := skip(c.near(i), i, func(b byte) bool { return isQuote(b) || b == '\\' || b == '[' })
	end := skip(c.near(start), start, isLetter)
	switch strings.ToLower(string(c.text[start:end])) {
	case "basic", "bearer", "token", "negotiate", "apikey":
		if at := c.gap(end); at > end {
			return c.value(at, wordStops)
		}
	}
	if skip(c.near(start), start, isWord)-start >= minPrefixedToken {
		return c.maskUntil(start, terminator{stops: wordStops})
	}
	return 0
}

// flag masks the argument of "--password x" and the password of "-u me:x".
func (c *credentialScanner) flag(i int) int {
	text := c.text
	end := skip(c.near(i), i, isNameByte)
	name := text[i:end]
	isUser := string(name) == "-u" || string(name) == "--user"
	if hasPrefix(name, "-p") {
		if end := c.shortPassword(i); end > 0 {
			return end
		}
	}
	if !isUser && !namesCredential(name) {
		return 0
	}
	at := c.argument(end)
	if at == 0 {
		return 0
	}
	if !isUser {
		return c.value(at, wordStops)
	}
	colon := skip(c.near(at), at, func(b byte) bool { return isNameByte(b) || isQuote(b) || b == '@' })
	isGroupID := colon > at && skip(text, at, isDigit) == colon
	if !hasPrefix(text[colon:], ":") || hasPrefix(text[colon:], "://") || isGroupID {
		return 0
	}
	return c.value(colon+1, wordStops)
}

// word masks a bearer token, a setting, or a key that says what it is, at i.
func (c *credentialScanner) word(i int) int {
	text := c.text
	if hasPrefix(text[i:], "configure set ") {
		return c.setting(c.gap(i + len("configure set")))
	}
	if end := i + len("bearer"); end < len(text) && text[i]|0x20 == 'b' && bytes.EqualFold(text[i:end], []byte("bearer")) {
		at := c.gap(end)
		token := c.near(at)[at:skip(c.near(at), at, func(b byte) bool { return isBase64(b) || b == '.' })]
		token = bytes.TrimRight(token, ".")
		isEnglish := len(token) < minPrefixedToken && skip(token, 0, isLetter) == len(token)
		if at > end && !isEnglish {
			return c.value(at, wordStops)
		}
	}
	if isSelfDescribingKey(c.near(i)[i:]) {
		return c.maskUntil(i, terminator{stops: wordStops + `@,;:&)]}<>\`})
	}
	return 0
}

// privateKey masks the body of the PEM block at i.
func (c *credentialScanner) privateKey(i int) int {
	label := i + len("-----BEGIN ")
	end := skip(c.near(label), label, func(b byte) bool { return isAlnum(b) || b == ' ' })
	if !contains(c.text[label:end], "PRIVATE KEY") || !hasPrefix(c.text[end:], "-----") {
		return 0
	}
	end += len("-----")
	// A message may name the header with no key after it.
	body := skip(c.text, end, isBlank)
	rest := c.near(body)[body:]
	if skip(rest, 0, isSpace) == 0 && !hasPrefix(rest, `\`) && skip(rest, 0, isBase64) < minPrefixedToken && !contains(rest, "-----END ") {
		return 0
	}
	return c.maskUntil(skip(c.text, end, isSpace), terminator{literal: "-----END "})
}

// back returns where the run of class that ends at i starts, within bounds.
func back(text []byte, i int, class func(byte) bool) int {
	for least := max(0, i-maxCredentialName); i > least && class(text[i-1]); {
		i--
	}
	return i
}

// inARN recognises the "secret" of "arn:aws:secretsmanager:…:secret:name".
func inARN(text []byte, name int) bool { return name > 0 && text[name-1] == ':' }

// isAddress recognises the start of "random_string.token: Creating...".
func isAddress(name []byte) bool {
	dot := bytes.LastIndexByte(name, '.')
	return dot > 0 && slices.Contains(name[:dot], '_')
}

func isBlank(b byte) bool    { return b == ' ' || b == '\t' }
func isQuote(b byte) bool    { return b == '"' || b == '\'' || b == '`' }
func isNameByte(b byte) bool { return isWord(b) || b == '.' }
