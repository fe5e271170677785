package redact

import (
	"bytes"
	"regexp"

	"github.com/planstore/planstore/internal/lex"
)

// IsHarmless reports whether a value is plainly no credential, although it has
// the name of one: a yes or no, a permission, a file mode, the name of a secret,
// a public key, a way to authenticate, or a small number that is not a password.
// A nil name is taken for a password's.
func IsHarmless(name, value []byte) bool {
	return isEvidentlyHarmless(name, value) || isSetting(name, value)
}

// IsHarmlessMember is IsHarmless for a value in a list or map of credentials,
// which is taken for a password whatever its name.
func IsHarmlessMember(name, value []byte) bool {
	return isEvidentlyHarmless(nil, value) || isSetting(name, value)
}

// isEvidentlyHarmless bears on fingerprints, so add new cases to isSetting.
func isEvidentlyHarmless(name, value []byte) bool {
	const smallNumber = 4 // digits
	switch {
	case isName(value, "true"), isName(value, "false"):
		return true
	case len(value) <= smallNumber && lex.Skip(value, 0, lex.IsDigit) == len(value):
		var buffer [maxName]byte
		return len(value) == 0 || name != nil && !containsAny(appendLetters(buffer[:0], name), "pass", "pwd")
	case endsWithAny(name, "auth", "Auth", "AUTH", "authorization", "Authorization") && isAuthMode(value):
		return true
	case hasPrefix(value, "arn:"):
		return isARN(value)
	}
	kind, key, _ := bytes.Cut(value, []byte(" "))
	return (hasPrefix(kind, "ssh-") || hasPrefix(kind, "ecdsa-sha2-")) && hasPrefix(key, "AAAA") ||
		(hasPrefix(value, "-----BEGIN PUBLIC KEY-----") || hasPrefix(value, "-----BEGIN RSA PUBLIC KEY-----")) && bytes.Count(value, []byte("-----BEGIN")) == 1
}

func isAuthMode(value []byte) bool {
	var buffer [maxName]byte
	switch string(appendLetters(buffer[:0], value[:min(len(value), maxName)])) {
	case "none", "off", "on", "yes", "no", "enabled", "disabled", "required", "optional", "anonymous", "basic", "token",
		"password", "oauth", "oidc", "saml", "ldap", "jwt", "iam", "awsiam", "custom", "cognitouserpools":
		return digitsIn(value) == 0
	}
	return false
}

// secretPath matches where Google Cloud and Azure keep a secret.
var secretPath = regexp.MustCompile(`^(projects/[\w-]+(/locations/[\w-]+)?|https://[\w-]+\.vault\.azure\.net)/secrets/[\w-]+(/versions/\w+|/[0-9a-f]{32})?/?$`)

// isSetting reports whether a value says which secret is used, or how.
func isSetting(name, value []byte) bool {
	if len(value) > maxName {
		return false
	}
	var buffer [maxName]byte
	letters := appendLetters(buffer[:0], name)
	if lex.Skip(value, 0, lex.IsDigit) == len(value) {
		isMode := len(value) <= len("0644") && endsWithAny(letters, "mode", "permission", "permissions", "perms")
		return isMode || endsWithAny(letters, "maxtoken", "mintoken")
	}
	return isSettingWord(value) || refersToSecret(name) && isSecretName(value) ||
		bytes.IndexByte(value, ':') > 0 && permissionPattern.Match(value) || contains(value, "/secrets/") && secretPath.Match(value)
}

// isSettingWord knows answers, units and permissions. None is a likely password, as "admin" is.
func isSettingWord(value []byte) bool {
	var buffer [maxName]byte
	if lex.Skip(value, 0, lex.IsLetter) < len(value) {
		return false
	}
	switch string(appendLetters(buffer[:0], value)) {
	case "yes", "no", "on", "off", "enabled", "disabled", "required", "optional", "none",
		"seconds", "minutes", "hours", "days",
		"read", "write", "get", "list", "watch", "set", "create", "update", "patch", "delete", "backup", "restore", "recover", "purge":
		return true
	}
	return false
}

// refersToSecret reports whether a name is one that charts and manifests give
// to the name of a Kubernetes Secret.
func refersToSecret(name []byte) bool {
	var buffer [maxName]byte
	letters := bytes.TrimSuffix(appendLetters(buffer[:0], name), []byte("s"))
	return endsWithAny(letters, "secret") && (contains(letters, "existing") || endsWithAny(letters, "pullsecret", "tlssecret", "certsecret"))
}

// isSecretName reports whether a value could name a Kubernetes Secret, and does not look generated.
func isSecretName(value []byte) bool {
	return lex.Skip(value, 0, func(b byte) bool { return 'a' <= b && b <= 'z' || lex.IsDigit(b) || b == '-' || b == '.' }) == len(value) && !hasGeneratedWord(value)
}

// isHarmless is IsHarmless, but for a fingerprint as it always was.
func (s *scanner) isHarmless(name, value []byte) bool {
	if isEvidentlyHarmless(name, value) {
		return true
	}
	spared := s.forView && (isSetting(name, value) || s.inPair && s.pairRefers && isSecretName(value))
	s.spared = s.spared || spared
	return spared
}
