package plan

import (
	"bytes"
	"iter"

	"github.com/planstore/planstore/internal/redact"
)

// guardedChildren yields n's children, hiding the values whose names or places
// say that they are credentials: {password = …}, {name = "DB_PASSWORD", value = …},
// ["--password", …] and the data of a Kubernetes Secret.
func guardedChildren(n node) iter.Seq2[step, node] {
	return func(yield func(step, node) bool) {
		introduced := false // by the name in a pair, or by a flag
		var pairName []byte // if that is one and the same on both sides
		for s, child := range n.children {
			switch {
			case s.name == nil:
				child = child.guard(nil, n.guarded || introduced && !isFlag(child.before) && !isFlag(child.after))
				introduced = isFlag(child.before) && namesCredential(child.before) || isFlag(child.after) && namesCredential(child.after)
			case redact.IsPairValue(s.name.quoted()) && pairName != nil && !n.guarded:
				child = child.guard(pairName, true)
			case redact.IsPairValue(s.name.quoted()):
				child = child.guard(s.name.quoted(), n.guarded || introduced)
			case (s.name.is("data") || s.name.is("stringData")) && (n.before.get("kind").is("Secret") || n.after.get("kind").is("Secret")):
				child = child.guard(nil, true)
			default:
				child = child.guard(s.name.quoted(), n.guarded && !redact.DescribesCredential(s.name.quoted()))
				if redact.IsPairName(s.name.quoted()) && (namesCredential(child.before) || namesCredential(child.after)) {
					pairName = nil
					if !introduced {
						pairName = child.soleText()
					}
					introduced = true
				}
			}
			if !yield(s, child) {
				return
			}
		}
	}
}

// guard hides a value, or the strings in a container, if its name or its place
// says that it is a credential.
func (n node) guard(name []byte, byPlace bool) node {
	switch {
	case n.before.kind() == '"' || n.after.kind() == '"':
		switch {
		case byPlace:
			n.suspect = n.suspect || !n.isHarmless(name, redact.IsHarmlessMember)
		case redact.NamesCredential(name):
			n.suspect = n.suspect || !n.isHarmless(name, redact.IsHarmless)
		}
	case n.before.isContainer() || n.after.isContainer():
		n.guarded = byPlace || redact.NamesCredentials(name) && !n.listsHarmless(name)
	case n.before.kind() == '0' || n.after.kind() == '0':
		n.suspect = n.suspect || redact.NamesCredential(name) && !n.isHarmless(name, redact.IsHarmless)
	}
	return n
}

func (n node) isHarmless(name []byte, harmless func(name, value []byte) bool) bool {
	for _, v := range [...]value{n.before, n.after} {
		if v.isContainer() || v.kind() == '"' && !harmless(name, v.quoted()) || v.kind() == '0' && !harmless(name, v) {
			return false
		}
	}
	return true
}

// listsHarmless reports whether n is a list, such as imagePullSecrets, whose
// name makes all of its elements harmless.
func (n node) listsHarmless(name []byte) bool {
	if n.container() != '[' {
		return false
	}
	for _, child := range n.children {
		if !child.isHarmless(name, redact.IsHarmlessMember) {
			return false
		}
	}
	return true
}

// soleText returns the string that n holds, or nil if it holds two.
func (n node) soleText() []byte {
	switch {
	case n.before.isNull():
		return n.after.quoted()
	case n.after.isNull() || bytes.Equal(n.before, n.after):
		return n.before.quoted()
	}
	return nil
}

func namesCredential(v value) bool { return v.kind() == '"' && redact.NamesCredential(v.quoted()) }

func isFlag(v value) bool { return bytes.HasPrefix(v, []byte(`"-`)) && bytes.IndexByte(v, '=') < 0 }
