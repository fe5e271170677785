package redact

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/planstore/planstore/internal/lex"
)

// Terraform marks a whole document for one sensitive value in it, and the rest
// is mostly what other documents say too. So a document is hidden where it is
// copied, and a part of it hides other text only if that part may be the secret.

const (
	// maxYAML is the largest document that is parsed. A larger one is read line by line.
	maxYAML = 256 << 10
	// maxNesting is how many documents deep, one in a string of another, values are looked for.
	maxNesting = 3
)

// A form is how a marked string is laid out.
type form int

const (
	opaque   form = iota // no document: any part of it is secret
	jsonForm             // an object or an array
	settings             // YAML, dotenv, INI or TOML
	script
	address // a URL with a password
)

func lenientJSON() jsontext.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func formOf(text []byte) form {
	text = bytes.TrimSpace(text)
	switch {
	case (hasPrefix(text, "{") || hasPrefix(text, "[")) && jsontext.Value(text).IsValid(lenientJSON()):
		return jsonForm
	case len(text) > maxYAML:
		return opaque
	case bytes.IndexByte(text, '\n') < 0:
		scheme := lex.Skip(text, 0, func(b byte) bool { return lex.IsAlnum(b) || b == '+' })
		if hasPrefix(text[scheme:], "://") && (&scanner{text: text}).urlPassword(scheme) > 0 {
			return address
		}
		return opaque
	case hasPrefix(text, "#!"):
		return script
	}
	lead := 0 // of the lines that a file of settings has, over the others
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		_, _, isSetting := cutSetting(line, true)
		if isSetting || isRemark(line) || hasPrefix(line, "- ") {
			lead++
		} else if len(line) > 0 {
			lead--
		}
	}
	if lead > 0 {
		return settings
	}
	return opaque
}

// isRemark reports whether a line of a file of settings is a comment or a heading.
func isRemark(line []byte) bool {
	return hasPrefix(line, "#") || hasPrefix(line, "; ") || string(line) == "---" || hasPrefix(line, "[") && endsWithAny(line, "]") && !contains(line, ",")
}

// A place is where a value stands in a marked string.
type place struct {
	depth int    // of documents
	name  []byte // of the value, or of its list
	// guarded is set if what lies around the value says that it is a credential.
	guarded bool
	// notInFingerprint is set if fingerprints leave the value out too.
	notInFingerprint bool
}

// member returns the place of a member of the container at p.
func (p place) member(name []byte) place {
	p.guarded = (p.guarded || NamesCredentials(p.name) || string(p.name) == "stringData") && !DescribesCredential(name)
	p.name = name
	return p
}

func (p place) holdsCredential(value []byte) bool {
	return (p.guarded || mayNameSecret(p.name)) && !IsHarmless(p.name, value)
}

// addDocument adds a marked string's parts. Its plain values are added only if
// they are wanted, or if nothing else in it accounts for the mark.
func (c *Collector) addDocument(text []byte, f form, plainToo bool) {
	c.plain = c.plain[:0]
	c.accounted = false
	c.addParts(text, f, place{guarded: f == opaque})
	if c.accounted && !plainToo {
		return
	}
	for value := range bytes.FieldsSeq(c.plain) {
		if !isPublic(value) {
			c.AddSuspect(value)
		}
	}
}

// addParts adds what may turn up alone of a marked string: the password of a
// connection string, the key of a key file, or the values of a document.
func (c *Collector) addParts(text []byte, f form, at place) {
	// A short list within a document is as common as its elements.
	if f != opaque && (at.depth == 0 || at.guarded || len(text) > 2*pieceSize) {
		c.addCopy(text)
	}
	if len(text) < minInner || at.depth == maxNesting {
		return
	}
	c.addCredentialsIn(text, at.depth)
	if f == jsonForm {
		c.addJSON(text, at)
		return
	}
	trimmed := bytes.TrimSpace(text)
	if base64End(trimmed, 0) == len(trimmed) {
		c.decoded.unbase64(trimmed)
		if decoded := c.decoded.text; isText(decoded) {
			c.addValue(bytes.Clone(decoded), place{depth: at.depth, guarded: formOf(decoded) == opaque})
		}
	}
	if len(text) <= maxYAML && (contains(text, ": ") || contains(text, "\n- ") || contains(text, ":\n")) {
		c.addYAML(text, at)
	}
	several := contains(trimmed, "\n")
	for line := range bytes.Lines(text) {
		c.addLine(bytes.TrimSpace(line), f, at, several)
	}
	if several || contains(text, "=") {
		c.addQuoted(text, at)
	}
}

// addCredentialsIn adds what the rules find in a marked string.
func (c *Collector) addCredentialsIn(text []byte, depth int) {
	spans, _ := c.scanner.scan(allKeywords, text, cursor{})
	for _, s := range spans {
		c.addText(text[s.start:s.end], minWord, ForView|ForAddress)
		c.accounted = true
	}
	if depth > 0 || len(spans) == 0 && !c.scanner.spared {
		return
	}
	spans, _ = c.scanner.scan(fingerprintKeywords, text, cursor{})
	for _, s := range spans {
		purposes := everywhere
		if isPlain(text[s.start:s.end]) { // views have it by now, unless they spare it
			purposes &^= ForView
		}
		c.addText(text[s.start:s.end], minInner, purposes)
	}
}

// addValue adds one value of a document.
func (c *Collector) addValue(text []byte, at place) {
	if len(text) < minPart {
		return
	}
	var purposes Purpose
	if at.notInFingerprint {
		purposes = ForFingerprint
	}
	if looksRandom(text) {
		purposes |= ForAddress
	}
	f := formOf(text)
	named := at.holdsCredential(text)
	switch {
	case f != opaque && at.depth+1 < maxNesting:
	case !named && isPlain(text):
		c.plain = append(append(c.plain, text...), '\n')
	case !named && isPublic(text):
	default:
		purposes |= ForView
		c.AddSuspect(text)
		c.accounted = c.accounted || named || hasGeneratedWord(text)
	}
	if purposes != 0 {
		c.addText(text, minInner, purposes)
	}
	c.addParts(text, f, place{depth: at.depth + 1, guarded: named})
}

// addGenerated adds the words that look generated in text that is no value,
// such as a key, a comment or a command.
func (c *Collector) addGenerated(text []byte) {
	if len(text) < minPart || !hasGeneratedWord(text) {
		return
	}
	for word := range words(text) {
		if len(word) >= minPart && hasGeneratedWord(word) && !isPublic(word) {
			c.AddSuspect(word)
		}
	}
}

// addJSON adds the values of a JSON object or array.
func (c *Collector) addJSON(text []byte, at place) {
	open := []place{at} // of the containers that the decoder is within
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenientJSON())
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		parent, count := dec.StackIndex(dec.StackDepth())
		switch kind := token.Kind(); {
		case kind == '{' || kind == '[':
			open = append(open, at)
		case kind == '}' || kind == ']':
			open = open[:len(open)-1]
			at = open[len(open)-1]
		case parent == '{' && count%2 == 1:
			at = open[len(open)-1].member([]byte(token.String()))
			c.addGenerated(at.name)
		case kind == '"' || kind == '0':
			value := at
			value.notInFingerprint = kind == '"' && at.depth == 0
			c.addValue([]byte(token.String()), value)
		}
	}
}

// addYAML adds the values of the YAML documents that text starts with.
func (c *Collector) addYAML(text []byte, at place) {
	var add func(n *yaml.Node, at place)
	add = func(n *yaml.Node, at place) {
		if n.Kind == yaml.ScalarNode {
			c.addValue([]byte(n.Value), at)
		}
		for i, child := range n.Content {
			if n.Kind != yaml.MappingNode {
				add(child, at)
			} else if i%2 == 1 {
				add(child, at.member([]byte(n.Content[i-1].Value)))
			}
		}
	}
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for document := new(yaml.Node); dec.Decode(document) == nil; document = new(yaml.Node) {
		add(document, at)
	}
}

// addLine adds what a line holds, whether or not a parser has read it.
func (c *Collector) addLine(line []byte, f form, at place, several bool) {
	name, value, isSetting := cutSetting(line, several)
	if isSetting {
		c.addSetting(value, at.member(name))
	}
	switch {
	case f == opaque: // each of its lines is a secret already
	case f == address:
		for part := range bytes.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(":/@?&=", r) }) {
			c.addValue(part, at)
		}
	case isSetting:
		c.addGenerated(name)
	case f == script || isRemark(line):
		c.addGenerated(line)
	default:
		c.addValue(bytes.TrimPrefix(line, []byte("- ")), at)
	}
}

// cutSetting divides a line of a dotenv, INI or TOML file, or of YAML. A bare
// colon assigns only among several lines: alone, it is a URL's or an ARN's.
func cutSetting(line []byte, several bool) (name, value []byte, ok bool) {
	line = bytes.TrimPrefix(bytes.TrimPrefix(line, []byte("export ")), []byte("- "))
	at := lex.Skip(line, 0, func(b byte) bool { return isNameByte(b) || isPadding(b) || b == '/' || b == '[' || b == ']' })
	if rest := line[at:]; at == 0 || !hasPrefix(rest, "=") && !hasPrefix(rest, ": ") && (!several || !hasPrefix(rest, ":") || isPublic(bytes.Trim(line, `"',`))) {
		return nil, nil, false
	}
	return bytes.Trim(line[:at], " \t\"'"), bytes.TrimSpace(line[at+1:]), true
}

// addSetting adds each likely reading of a setting's value, since dialects differ.
func (c *Collector) addSetting(value []byte, at place) {
	if len(value) > 0 && isQuote(value[0]) {
		value = value[1:terminator{quote: value[0]}.delimiter(value, 1)]
		if plain := new(layer); plain.unescape(value) {
			c.addValue(plain.text, at)
		}
	} else if comment := max(bytes.Index(value, []byte(" #")), bytes.Index(value, []byte(" ;"))); comment >= 0 {
		c.addValue(value[:comment], at)
	}
	c.addValue(value, at)
}

// addQuoted adds the quoted values that are not all of one line's: those in
// TOML's arrays and inline tables, and those that go on over several lines.
func (c *Collector) addQuoted(text []byte, at place) {
	for i := 0; i < len(text); i++ {
		if !isQuote(text[i]) {
			continue
		}
		before := back(text, i, lex.IsSpace)
		if before == 0 || strings.IndexByte("=[,", text[before-1]) < 0 {
			continue
		}
		// An array's elements take the name before the last '='.
		if sign := back(text, before, func(b byte) bool { return b == '[' || lex.IsSpace(b) }); sign > 0 && text[sign-1] == '=' {
			end := back(text, sign-1, isBlank)
			at.name = text[back(text, end, isNameByte):end]
		}
		start := lex.Skip(text, i, func(b byte) bool { return b == text[i] })
		if start == i+2 { // an empty string
			i++
			continue
		}
		end := start
		for end < len(text) && (text[end] != text[i] || lex.BackslashesBefore(text, end)%2 == 1) {
			end++
		}
		c.addValue(text[start:end], at)
		i = end
	}
}
