package redact

import (
	"bytes"
	"strings"

	"github.com/planstore/planstore/internal/lex"
)

// NamesCredential reports whether an attribute, variable or flag of this name
// holds a credential. The ending decides, so "secret_name" does not.
func NamesCredential(name []byte) bool {
	return hasStem(name) && (isPlainName(name) || isLikelyName(name))
}

// hasStem rules out most names in one pass: each that the two functions below
// accept has the start of "password", "secret" or the like in it.
func hasStem(name []byte) bool {
	if len(name) > maxName {
		return false
	}
	var last [3]byte
	for _, b := range name {
		if !lex.IsLetter(b) {
			continue
		}
		last = [3]byte{last[1], last[2], b | 0x20}
		switch string(last[:]) {
		case "pas", "sec", "tok", "key", "cre", "aut", "coo", "hoo", "psk":
			return true
		}
		if string(last[1:]) == "pw" {
			return true
		}
	}
	return false
}

// isPlainName knows the names that leave no doubt. They bear on fingerprints, so
// add new ones to isLikelyName.
func isPlainName(name []byte) bool {
	if hasPrefix(name, "TF_TOKEN_") { // a host name follows
		return true
	}
	var buffer [maxName]byte
	name = unqualified(name)
	letters := appendLetters(buffer[:0], name)
	if endsWithAny(letters, "password", "passwd", "passphrase", "secret", "token", "credential", "credentials",
		"apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey", "masterkey", "licensekey",
		"encryptionkey", "signingkey", "clientkey", "keydata", "secretkeybase", "secretstring", "secretvalue") {
		return true
	}
	// These are too short to stand alone or to end a word: PWD, bypass.
	if tail := name[bytes.LastIndexAny(name, "_.-")+1:]; isName(tail, "pass") || isName(tail, "pwd") {
		return (len(tail) < len(name) || string(name) == "Pwd") && string(letters) != "proxypass"
	}
	if endsWithAny(name, "Pass", "Pwd") {
		return true
	}
	// Any word may qualify a password, or an environment variable: DB_TOKEN_EU.
	name = name[bytes.LastIndexByte(name, '.')+1:]
	qualified := containsAny(name, "password_", "passwd_", "pass_for_", "passwordFor", "api_token_", "api_key_", "client_secret_") ||
		!bytes.ContainsFunc(name, func(r rune) bool { return 'a' <= r && r <= 'z' }) &&
			(containsAny(name, "PASSWORD_", "PASSWD_", "SECRET_", "TOKEN_", "API_KEY_", "APIKEY_", "_PASS_", "_PWD_") ||
				hasPrefix(name, "PASS_") || hasPrefix(name, "PWD_"))
	return qualified && !namesSetting(name, letters)
}

// isLikelyName knows the names that mostly hold a credential if they hold a
// string. A block called "auth" or "webhook" has much that a reviewer must see.
func isLikelyName(name []byte) bool {
	var buffer [maxName]byte
	name = unqualified(name[bytes.LastIndexByte(name, '.')+1:])
	letters := appendLetters(buffer[:0], name)
	if endsWithAny(letters, "passcode", "creds", "sharedkey", "hmackey", "jwtkey", "sessionkey", "appkey", "applicationkey",
		"subscriptionkey", "integrationkey", "writekey", "adminkey", "authorization", "cookie", "webhook", "webhookurl") {
		return true
	}
	if last := name[bytes.LastIndexAny(name, "_-")+1:]; isName(last, "pw") || isName(last, "psk") || isName(last, "auth") || isName(name, "pass") {
		return true
	}
	// Two characters tell one credential from another: deploy_token_eu, secret_2.
	if cut := bytes.LastIndexAny(name, "_-"); cut > 0 && len(name)-cut <= len("_eu") && isPlainName(name[:cut]) &&
		!DescribesCredential(name) && !endsWithAny(name, "ms", "ns") {
		return true
	}
	qualified := containsAny(name, "password-", "Password") || containsAny(letters, "tokenfor", "secretfor", "keyfor") && containsAny(name, "_for_", "_FOR_")
	return qualified && !namesSetting(name, letters) && !endsWithAny(letters, "stdin", "key", "data", "reset")
}

// namesSetting reports whether a name with a credential's in it ends as a setting's does.
func namesSetting(name, letters []byte) bool {
	return DescribesCredential(name) || endsWithAny(letters, "policy", "age", "prevention", "encryption",
		"authentication", "required", "count", "size", "mode", "method", "ref", "history", "characters", "source", "header")
}

// IsPairName reports whether a member of this name says what the value beside it
// is, as in {name = "API_TOKEN", value = …} or ParameterKey and ParameterValue.
func IsPairName(name []byte) bool { return endsWithAny(name, "name", "Name", "key", "Key") }

// IsPairValue reports whether a member of this name is the value in such a pair.
func IsPairValue(name []byte) bool { return endsWithAny(name, "value", "Value") }

// unqualified drops the endings that tell one credential from another.
func unqualified(name []byte) []byte {
	for {
		cut := bytes.LastIndexByte(name, '_')
		switch string(name[cut+1:]) {
		case "wo", "prod", "production", "staging", "stage", "dev", "test", "qa", "old", "new",
			"primary", "secondary", "plain", "plaintext", "b64", "base64":
			if cut > 0 {
				name = name[:cut]
				continue
			}
		}
		return name
	}
}

// NamesCredentials reports whether a list or map of this name holds credentials.
func NamesCredentials(name []byte) bool {
	return hasStem(name) && (isPlainName(name) || isPlainName(bytes.TrimSuffix(name, []byte("s"))))
}

// DescribesCredential reports whether a name is that of a fact about a credential.
func DescribesCredential(name []byte) bool {
	var buffer [maxName]byte
	return endsWithAny(appendLetters(buffer[:0], name), "name", "id", "arn", "file", "path", "dir", "url", "endpoint", "ttl",
		"type", "length", "version", "status", "enabled", "expiry", "lifetime", "timeout", "seconds", "minutes", "hours", "days")
}

// mayNameSecret is wider than NamesCredential. It is for a document that is
// known to hold a secret somewhere.
func mayNameSecret(name []byte) bool {
	var buffer [maxName]byte
	return NamesCredential(name) || NamesCredentials(name) ||
		endsWithAny(appendLetters(buffer[:0], name), "key", "keys", "pin", "salt", "pepper", "seed", "phrase", "code", "codes", "answer", "externalid")
}

// isConnectionSetting reports whether key is a common one in connection strings.
func isConnectionSetting(key []byte) bool {
	var buffer [maxName]byte
	switch string(appendLetters(buffer[:0], key)) {
	case "server", "host", "port", "database", "datasource", "initialcatalog", "user", "userid", "username", "uid", "driver",
		"encrypt", "sslmode", "trustservercertificate", "persistsecurityinfo", "integratedsecurity", "pooling", "timeout",
		"connectiontimeout", "endpoint", "endpointsuffix", "accountname", "entitypath", "applicationname", "ssl", "abortconnect",
		"maxpoolsize", "minpoolsize", "multipleactiveresultsets":
		return true
	}
	return false
}

// appendLetters appends the letters of name, in lower case.
func appendLetters(dst, name []byte) []byte {
	for _, b := range name {
		if lex.IsLetter(b) {
			dst = append(dst, b|0x20)
		}
	}
	return dst
}

func endsWithAny(text []byte, endings ...string) bool {
	for _, ending := range endings {
		if n := len(text) - len(ending); n >= 0 && string(text[n:]) == ending {
			return true
		}
	}
	return false
}

func containsAny(text []byte, parts ...string) bool {
	for _, part := range parts {
		if contains(text, part) {
			return true
		}
	}
	return false
}

// syntaxAt returns the length of the keyword, bracket or note that text starts
// with, if it does.
func syntaxAt(text []byte) int {
	for _, word := range [...]string{"null", "true", "false", "{", "[", "[{", "{}", "[]", "|", "|-", "jsonencode("} {
		if n := len(word); hasPrefix(text, word) && (n == len(text) || lex.IsSpace(text[n]) || strings.IndexByte(`,}"\`, text[n]) >= 0) {
			return n
		}
	}
	for _, start := range [...]string{
		Placeholder, "(sensitive value)", "(known after apply)", "(write-only attribute)", "(ephemeral value)",
	} {
		if hasPrefix(text, start) {
			return len(start)
		}
	}
	return 0
}

// isReference reports whether text starts like a reference in a configuration.
func isReference(text []byte) bool {
	for _, start := range [...]string{"var.", "local.", "data.", "module.", "each.key", "each.value"} {
		if hasPrefix(text, start) {
			return true
		}
	}
	return false
}
