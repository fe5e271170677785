package redact

import (
	"bytes"
	"iter"
	"strings"

	"github.com/planstore/planstore/internal/lex"
)

// flag masks the argument of "--password x" and the password of "-u me:x".
func (s *scanner) flag(i int) int {
	text := s.text
	if i > 0 && lex.IsWord(text[i-1]) {
		return 0
	}
	end := lex.Skip(s.near(i), i, isNameByte)
	name := text[i:end]
	if s.namesCredential(name) {
		return s.maskArgument(name, end)
	}
	if string(name) != "-u" && string(name) != "--user" {
		return 0
	}
	at := s.argument(end)
	if at == 0 {
		return 0
	}
	colon := lex.Skip(s.near(at), at, func(b byte) bool { return isNameByte(b) || isQuote(b) || b == '@' })
	isGroupID := colon > at && lex.Skip(text, at, lex.IsDigit) == colon
	if !hasPrefix(text[colon:], ":") || hasPrefix(text[colon:], "://") || isGroupID {
		return 0
	}
	return s.value(nil, colon+1, wordStops)
}

// maskArgument masks the argument after the one that ends at i, and the one that
// takes its place in a plan.
func (s *scanner) maskArgument(name []byte, i int) int {
	at := s.argument(i)
	if at == 0 {
		return 0
	}
	end := s.values(name, at)
	if s.marker(at) == '-' && back(s.text, at, isInLine) > i {
		if next := s.argument(end); next > 0 && s.marker(next) == '+' {
			return s.values(name, next)
		}
	}
	return end
}

// argument returns where the argument after the one that ends at i starts, on a
// command line or in a list of strings, or 0 if there is none or it is a flag.
func (s *scanner) argument(i int) int {
	text := s.near(i)
	at := s.gap(i)
	if quote := lex.Skip(text, i, isBackslash); quote < len(text) && isQuote(text[quote]) {
		at = lex.Skip(text, quote+1, isBlank)
		if hasPrefix(text[at:], ",") { // a plan puts each on a line, after a marker
			at = lex.Skip(text, at+1, func(b byte) bool { return lex.IsSpace(b) || isMarker(b) })
		}
		next := lex.Skip(text, at, isBackslash)
		if s.endsAt(next) || at == quote+1 || next == len(text) || text[next] != text[quote] || hasPrefix(text[next+1:], "--") {
			return 0
		}
	} else if s.forView && at < len(text) && !isInLine(text[at]) && isListItem(text, back(text, i, isInWord)) {
		at = lex.Skip(text, at, func(b byte) bool { return lex.IsSpace(b) || isMarker(b) })
		if !isListItem(text, at) {
			return 0
		}
	}
	if at == i || at == len(s.text) || strings.IndexByte("-=:", s.text[at]) >= 0 {
		return 0
	}
	return at
}

// isListItem reports whether YAML's dash stands before i.
func isListItem(text []byte, i int) bool { return endsWithAny(text[:i], "- ") }

// shortPassword masks the argument of the "-p" at i, for the commands to which
// that is a password rather than a port or "parents".
func (s *scanner) shortPassword(i int) int {
	text, end := s.text, i+len("-p")
	if i > 0 && lex.IsWord(text[i-1]) {
		return 0
	}
	var joined, apart bool // how the command takes it
	var previous []byte
	for word := range commandBefore(text, i) {
		switch string(word) {
		case "mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump":
			joined, apart = true, false
		case "login":
			switch string(previous) {
			case "docker", "podman", "buildah", "skopeo", "oras", "registry", "az", "oc":
				joined, apart = true, true
			}
		}
		previous = word
	}
	// What follows the options of sshpass is another command.
	if string(previous) == "sshpass" {
		joined, apart = true, true
	}
	if at := s.argument(end); apart && at > 0 {
		return s.value(nil, at, wordStops)
	}
	// In a list, a quote after the flag closes it.
	if !joined || end == len(text) || isQuote(text[end]) && i > 0 && isQuote(text[i-1]) {
		return 0
	}
	return s.value(nil, end, wordStops)
}

// redisPassword masks the argument of redis-cli's "-a" at i.
func (s *scanner) redisPassword(i int) int {
	if i > 0 && lex.IsWord(s.text[i-1]) {
		return 0
	}
	at := s.argument(i + len("-a"))
	if at == 0 {
		return 0
	}
	for word := range commandBefore(s.text, i) {
		if string(word) == "redis-cli" || string(word) == "valkey-cli" {
			return s.value(nil, at, wordStops)
		}
	}
	return 0
}

// commandBefore yields the words of the command that goes on at i, without their directories.
func commandBefore(text []byte, i int) iter.Seq[[]byte] {
	start := i
	for least := max(0, i-maxName); start > least; start-- {
		if b := text[start-1]; b == ';' || b == '|' || b == '&' || b == '\n' && lex.BackslashesBefore(text, start-1) == 0 {
			break
		}
	}
	return func(yield func([]byte) bool) {
		for word := range bytes.FieldsFuncSeq(text[start:i], func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`\\,[(", r) }) {
			if !yield(word[bytes.LastIndexByte(word, '/')+1:]) {
				return
			}
		}
	}
}

// setting masks the value in "aws configure set NAME value".
func (s *scanner) setting(i int) int {
	start := s.gap(i + len("configure set"))
	if end := lex.Skip(s.near(start), start, isNameByte); s.namesCredential(s.text[start:end]) {
		return s.maskArgument(s.text[start:end], end)
	}
	return 0
}
