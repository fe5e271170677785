package redact

import (
	"bytes"

	"github.com/planstore/planstore/internal/lex"
)

// minToken is the least length of a key that nothing names.
const minToken = 16

// tokenStops end a key that stands in other text.
const tokenStops = wordStops + `@,;:&)]}<>\`

// urlPassword masks the password in the authority after the "://" at i.
func (s *scanner) urlPassword(i int) int {
	i += len("://")
	text := s.text
	colon := -1
	at := -1
	for j := i; j < len(text) && !lex.IsSpace(text[j]) && text[j] != '"' && !hasPrefix(text[j:], "://"); j++ {
		b := text[j]
		if b == '/' || b == '?' || b == '#' || b == ',' && at >= 0 {
			// Passwords hold these unescaped too, but a port is not a password.
			if at >= 0 || colon < 0 || lex.Skip(text, colon+1, lex.IsDigit) == j || text[i] == '[' {
				break
			}
		}
		if b == ':' && colon < 0 && at < 0 {
			colon = j
		} else if b == '@' {
			at = j
		}
	}
	isToken := at-i >= 2*minToken // for a user name
	switch {
	case colon >= 0 && at > colon:
		return s.mask(colon+1, at)
	case isToken && lex.Skip(text, i, lex.IsWord) == at && !hasPrefix(text[max(0, i-len("abfss://")):], "abfss"):
		return s.mask(i, at)
	}
	return 0
}

// urlKey masks a user name in hex, as in Sentry's DSNs.
func (s *scanner) urlKey(i int) int {
	i += len("://")
	if end := lex.Skip(s.near(i), i, isHex); end-i >= minToken && hasPrefix(s.text[end:], "@") {
		return s.mask(i, end)
	}
	return 0
}

// webhook masks the part of the URL at i that lets anyone post to it.
func (s *scanner) webhook(i int) int {
	t := terminator{stops: wordStops + `,)]}<>\`}
	url := s.text[i:t.delimiter(s.near(i), i)]
	for _, start := range [...]string{
		"/hooks.slack.com/services/", "/hooks.slack.com/workflows/", "/hooks.slack.com/triggers/",
		"discord.com/api/webhooks/", "discordapp.com/api/webhooks/", ".office.com/webhook/", ".office.com/webhookb2/",
		"/api.telegram.org/bot", "/chat.googleapis.com/v1/spaces/", "/hooks.zapier.com/hooks/catch/",
		".pagerduty.com/integration/", "/hc-ping.com/",
	} {
		if at := bytes.Index(url, []byte(start)); at >= 0 {
			return s.maskUntil(i+at+len(start), t)
		}
	}
	// Anyone's own service may have one: a path for hooks, and then something random.
	for _, start := range [...]string{"://hooks.", "hook/", "hooks/"} {
		if at := bytes.Index(url, []byte(start)); at >= 0 {
			at += len(start) - 1
			for part := range bytes.SplitSeq(url[at:], []byte("/")) {
				if end := lex.Skip(part, 0, lex.IsWord); end >= minToken && looksGenerated(part[:end]) {
					return s.maskUntil(i+at, t)
				}
				at += len(part) + 1
			}
		}
	}
	return 0
}

// token masks the key at i if at least so many bytes follow its prefix, and
// they are not the plain words of some name.
func (s *scanner) token(i, prefix, least int) int {
	body := s.text[i+prefix : lex.Skip(s.near(i+prefix), i+prefix, lex.IsWord)]
	isWords := bytes.ContainsAny(body, "_-") && !bytes.ContainsFunc(body, func(r rune) bool { return '0' <= r && r <= 'Z' })
	if len(body) < least || isWords {
		return 0
	}
	return s.maskUntil(i, terminator{stops: tokenStops})
}

func (s *scanner) awsKey(i int) int {
	if lex.Skip(s.near(i), i, func(b byte) bool { return lex.IsDigit(b) || 'A' <= b && b <= 'Z' }) < i+len("AKIA")+minToken {
		return 0
	}
	return s.maskUntil(i, terminator{stops: tokenStops})
}

func (s *scanner) webToken(i int) int {
	if !hasPrefix(s.text[lex.Skip(s.near(i), i, lex.IsWord):], ".eyJ") {
		return 0
	}
	return s.maskUntil(i, terminator{stops: tokenStops})
}

func (s *scanner) atlasToken(i int) int {
	start := back(s.text, i, lex.IsAlnum)
	if start == i && s.forView {
		start++ // so that a line of dots need not wait
	}
	return s.token(start, i+len(".atlasv1.")-start, minToken)
}

func (s *scanner) bearer(i int) int {
	end := i + len("bearer")
	at := s.gap(end)
	wordEnd := lex.Skip(s.near(at), at, func(b byte) bool { return isBase64(b) || b == '.' })
	if wordEnd == len(s.text) {
		s.hold(at)
	}
	word := bytes.TrimRight(s.text[at:wordEnd], ".")
	if isEnglish := len(word) < minToken && lex.Skip(word, 0, lex.IsLetter) == len(word); at == end || isEnglish {
		return 0
	}
	return s.value(nil, at, wordStops)
}

// privateKey masks the body of the PEM block at i.
func (s *scanner) privateKey(i int) int {
	label := i + len("-----BEGIN ")
	end := lex.Skip(s.near(label), label, func(b byte) bool { return lex.IsAlnum(b) || b == ' ' })
	if !contains(s.text[label:end], "PRIVATE KEY") || !hasPrefix(s.text[end:], "-----") {
		return 0
	}
	end += len("-----")
	s.hold(end)
	// A message may name the header with no key after it.
	body := lex.Skip(s.text, end, isBlank)
	rest := s.near(body)[body:]
	if lex.Skip(rest, 0, lex.IsSpace) == 0 && !hasPrefix(rest, `\`) && lex.Skip(rest, 0, isBase64) < minToken && !contains(rest, "-----END ") {
		return 0
	}
	return s.maskUntil(lex.Skip(s.text, end, lex.IsSpace), terminator{literal: "-----END "})
}
