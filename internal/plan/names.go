package plan

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/internal/lex"
	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

// ellipsis ends a value or path that is cut short.
const ellipsis = "…"

// maskAddress masks the instance keys in an address. The rest is made of names from
// the configuration, where a gap would give away a secret like "postgres".
func maskAddress(m *redact.ValueMasker, address string) string {
	if !strings.Contains(address, `["`) {
		return address
	}
	var out bytes.Buffer
	for rest := []byte(address); ; {
		open := bytes.Index(rest, []byte(`["`))
		if open < 0 {
			out.Write(rest)
			return out.String()
		}
		open += len(`["`)
		end := open
		for end < len(rest) && (!bytes.HasPrefix(rest[end:], []byte(`"]`)) || lex.BackslashesBefore(rest, end)%2 == 1) {
			end++
		}
		out.Write(rest[:open])
		m.Mask(&out, rest[open:end], end-open)
		rest = rest[end:]
	}
}

func (v *viewer) address(address string) string { return maskAddress(v.addresses, address) }

// resource describes c without its values.
func (v *viewer) resource(c *change) api.Resource {
	return api.Resource{
		Address:             v.address(c.address),
		Action:              c.action(),
		Deposed:             c.deposed,
		PreviousAddress:     v.address(c.previous),
		Importing:           c.importing != nil,
		CreateBeforeDestroy: c.actions == "create,delete",
		Reason:              c.reason,
		Deferred:            c.isDeferred(),
		ReplacePaths:        v.replacePaths(c),
	}
}

func (v *viewer) invocation(c *change) api.Invocation {
	return api.Invocation{Address: v.address(c.address), Trigger: v.address(c.trigger)}
}

// resourceNames returns the attributes that name an object.
func resourceNames() []string { return []string{"id", "name"} }

// resourceIdentity returns the attributes that name the object that a change keeps.
func (v *viewer) resourceIdentity(c *change) []string {
	if v.withhold {
		return nil
	}
	return v.namings(c.node, resourceNames())
}

// identity words those of the named members of n that stay as they are and
// hold nothing to mask.
func (v *viewer) identity(n node, names ...string) string {
	return strings.Join(v.namings(n, names), ", ")
}

func (v *viewer) namings(n node, names []string) (found []string) {
	mentions := func(name string) bool { return bytes.Contains(n.before, []byte(`"`+name+`"`)) }
	if n.before.kind() != '{' || n.after.kind() != '{' || n.sensitive() || !slices.ContainsFunc(names, mentions) {
		return nil
	}
	for s, child := range guardedChildren(n) {
		if text := v.naming(s, child, names); text != "" {
			found = append(found, text)
		}
	}
	return found
}

func (v *viewer) naming(s step, member node, names []string) string {
	const longest = 200
	if !slices.ContainsFunc(names, s.name.is) || member.after.isEmpty() || member.after.isContainer() || len(member.after) > longest ||
		!bytes.Equal(member.before, member.after) || member.sensitive() || member.unknown.isTrue() {
		return ""
	}
	masked := false
	text := v.render(nil, member.planned(), &masked)
	if masked {
		return ""
	}
	return s.name.text() + " = " + string(text)
}

func output(c *change) api.Output {
	return api.Output{Name: c.address, Action: c.action(), Sensitive: c.beforeMark.isTrue() || c.afterMark.isTrue() || c.sensitive()}
}

// replacePaths stops each path where it enters a sensitive value, whose keys
// are sensitive too.
func (v *viewer) replacePaths(c *change) (paths []string) {
	seen, count := map[string]bool{}, 0
	for steps := range c.replacePaths.elements {
		count++
		if count > maxReplacePaths {
			break
		}
		var path []byte
		beforeMark, afterMark := c.beforeMark, c.afterMark
		for element := range steps.elements {
			if beforeMark.isTrue() || afterMark.isTrue() {
				break
			}
			s := step{name: element}
			if element.kind() != '"' {
				index, err := strconv.Atoi(string(element))
				if err != nil {
					break // an element of a set, which is named by its value
				}
				s = step{index: index}
			}
			path = v.appendStep(path, s)
			beforeMark, afterMark = s.into(beforeMark), s.into(afterMark)
		}
		if len(path) > 0 && !seen[string(path)] {
			seen[string(path)] = true
			paths = append(paths, string(path))
		}
	}
	return paths
}

func (s step) into(v value) value {
	if s.name != nil {
		return v.get(s.name.text())
	}
	i := 0
	for element := range v.elements {
		if i == s.index {
			return element
		}
		i++
	}
	return nil
}

// appendStep extends a path as HCL would. The first step is an attribute's
// name, which comes from the schema; any other may be a secret.
func (v *viewer) appendStep(path []byte, s step) []byte {
	if len(path) >= maxPath {
		if !bytes.HasSuffix(path, []byte(ellipsis)) {
			path = append(path, ellipsis...)
		}
		return path
	}
	if s.name == nil {
		return append(strconv.AppendInt(append(path, '['), int64(s.index), 10), ']')
	}
	var name []byte
	if len(path) == 0 {
		v.text, _ = unquote(v.text[:0], s.name.quoted(), maxPath)
		name = v.text
	} else {
		name, _ = v.string(s.name, maxPath)
	}
	if len(name) == 0 || lex.IsDigit(name[0]) || name[0] == '-' || lex.Skip(name, 0, lex.IsWord) < len(name) {
		return append(appendQuoted(append(path, '['), name), ']')
	}
	if len(path) > 0 {
		path = append(path, '.')
	}
	return append(path, name...)
}

func appendQuoted[Text ~[]byte | ~string](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // invalid UTF-8 is reported, but also replaced
	return dst
}
