package redact

import (
	"bytes"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/lex"
)

// permission matches one that is written as AWS and others do: "s3:GetObject".
const permission = `[a-z0-9-]+:(\*|(Abort|Accept|Add|Assume|Attach|Authorize|Batch|Cancel|Change|Create|Decrypt|Delete|Describe|Detach|` +
	`Disable|Enable|Encrypt|Generate|Get|Invoke|List|Modify|Pass|Publish|Put|Query|Read|Receive|ReEncrypt|Remove|Restore|Revoke|Rotate|` +
	`Run|Scan|Send|Set|Start|Stop|Subscribe|Tag|Terminate|Untag|Update|Upload|Write)([A-Z][A-Za-z]*)?\*?)`

var (
	permissionPattern = regexp.MustCompile(`^` + permission + `$`)
	vocabularyPattern = regexp.MustCompile(`^(` + permission +
		`|v?\d{1,3}(\.\d{1,3}){1,2}` +
		`|(af|ap|ca|cn|eu|il|me|mx|sa|us)(-gov)?-[a-z]+-\d[a-z]?` +
		`|roles/[a-zA-Z.]+|[a-z.-]+\.(amazonaws|googleapis)\.com|[a-z.]+\.k8s\.io(/v\w+)?)$`)
)

// isPublic reports whether a value is of a kind that every configuration is full
// of, and that grants nothing: a permission, an address range, a region, an ARN.
func isPublic(value []byte) bool {
	const longestAddress = len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128")
	if len(value) > maxName || !bytes.ContainsAny(value, ":.-/") {
		return false
	}
	if len(value) <= longestAddress && isHex(value[len(value)-1]) && lex.Skip(value, 0, isInAddress) == len(value) {
		address, _, _ := strings.Cut(string(value), "/")
		if _, err := netip.ParseAddr(address); err == nil {
			return true
		}
	}
	return isARN(value) || isDate(value) || vocabularyPattern.Match(value)
}

// isDate recognises the version of a policy, such as "2012-10-17".
func isDate(value []byte) bool {
	return len(value) == len(time.DateOnly) && value[4] == '-' && value[7] == '-' && digitsIn(value) == 8
}

func isInAddress(b byte) bool { return isHex(b) || b == '.' || b == ':' || b == '/' }

func isARN(value []byte) bool {
	return hasPrefix(value, "arn:") && lex.Skip(value, 0, func(b byte) bool { return isNameByte(b) || strings.IndexByte(":/*!@+", b) >= 0 }) == len(value)
}

// isPlain reports whether a value is a name that someone chose, such as
// "IfNotPresent" or "shop:1.4.0". A phrase is not: it may be a passphrase.
func isPlain(value []byte) bool {
	return lex.Skip(value, 0, func(b byte) bool { return isNameByte(b) || strings.IndexByte(":/*,", b) >= 0 }) == len(value) && !hasGeneratedWord(value)
}

// hasGeneratedWord reports whether text has letters and digits that read as
// neither a word, nor an abbreviation like "ec2", nor a port or a version.
func hasGeneratedWord(text []byte) bool {
	const longestAbbreviation = 5
	abbreviations := 0
	for i := 0; i < len(text); i++ {
		word := text[i:lex.Skip(text, i, lex.IsAlnum)]
		switch digits := digitsIn(word); {
		case digits == 0:
			if !isPronounceable(word) {
				return true
			}
		case len(word) > longestAbbreviation:
			return true
		case digits < len(word):
			abbreviations++
		case digits >= 3 && (i == 0 || text[i-1] != ':' && text[i-1] != '.'):
			return true
		}
		i += len(word)
	}
	return abbreviations > 1
}

// isPronounceable tells most random letters from words, which may be joined in CamelCase.
func isPronounceable(letters []byte) bool {
	if len(letters) < minInner {
		return true
	}
	var humps, vowels, rare, consonants int
	for i, b := range letters {
		if i > 0 && b < 'a' && letters[i-1] >= 'a' {
			humps++
			consonants = 0
		}
		consonants++
		switch b | 0x20 {
		case 'a', 'e', 'i', 'o', 'u', 'y':
			vowels++
			consonants = 0
		case 'j', 'q', 'x', 'z':
			rare++
		}
		if consonants > 4 {
			return false
		}
	}
	n := len(letters)
	return 4*humps <= n && 5*vowels >= n && (rare < 2 || 10*rare <= n)
}

// looksGenerated tells a key that may be a secret from a name like "username",
// which is hidden with its map but must stay readable elsewhere.
func looksGenerated(key []byte) bool {
	digits := digitsIn(key)
	return digits >= 3 || len(key) >= 24 && digits > 0
}

func digitsIn(text []byte) (n int) {
	for _, b := range text {
		if lex.IsDigit(b) {
			n++
		}
	}
	return n
}

// looksRandom reports whether text has a long word of both cases that keeps
// changing between them and digits, as a name like "Prod2024Blue" does not.
func looksRandom(text []byte) bool {
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r > 'z' || !lex.IsAlnum(byte(r)) }) {
		changes := 0
		for i := 1; i < len(word); i++ {
			if a, b := word[i-1], word[i]; lex.IsDigit(a) != lex.IsDigit(b) || a >= 'a' && b < 'a' {
				changes++
			}
		}
		if len(word) >= minInner && 3*changes > len(word) && !bytes.Equal(word, bytes.ToLower(word)) && !bytes.Equal(word, bytes.ToUpper(word)) {
			return true
		}
	}
	return false
}
