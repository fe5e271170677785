package plan

import (
	"bytes"
	"context"
	"slices"

	"github.com/planstore/planstore/internal/redact"
)

const (
	maskedJSON   = `"` + redact.Placeholder + `"`
	unknownJSON  = `"(known after apply)"`
	tooLargeJSON = `"(too large to show)"`
)

// A viewer describes changes to those who may not see secrets.
type viewer struct {
	ctx       context.Context
	masker    *redact.ValueMasker
	addresses *redact.ValueMasker
	exact     *hasher // knows no secrets, and tells whether two values are equal

	secrets *redact.Secrets
	// documentDepth is how many JSON strings are open.
	documentDepth int
	// withhold hides every value.
	withhold bool
	// untyped is set within a change whose values have no schema.
	untyped bool

	// Scratch space.
	text, before, after []byte
	shown               bytes.Buffer
}

func newViewer(ctx context.Context, secrets *redact.Secrets) *viewer {
	return &viewer{
		ctx: ctx, secrets: secrets, masker: redact.NewValueMasker(secrets, redact.ForView),
		addresses: redact.NewValueMasker(secrets, redact.ForAddress), exact: newHasher(ctx, nil),
	}
}

// withholdFor hides every value if the caller cannot be trusted with one of the
// plans, and then returns why.
func (v *viewer) withholdFor(opts Options, plans ...*checkedPlan) (reason string) {
	v.withhold = !opts.TrustUnmarked && slices.ContainsFunc(plans, func(p *checkedPlan) bool { return p.unmarked })
	if !v.withhold {
		return ""
	}
	return "Values are withheld: a plan from before Terraform 0.15 does not mark which are sensitive. Seeing them needs get on artifacts."
}

// showsNulls reports whether a null member means something. In a provider's
// objects most are null, and are merely not set.
func (v *viewer) showsNulls() bool { return v.untyped || v.documentDepth > 0 }

func (v *viewer) equal(a, b value) bool {
	if a.kind() != b.kind() {
		return false
	}
	return a.isNull() || bytes.Equal(a, b) || v.exact.digest(a) == v.exact.digest(b)
}

// render appends n.after as JSON, and sets masked if it hid anything.
func (v *viewer) render(dst []byte, n node, masked *bool) []byte {
	dst = v.appendValue(dst, n, masked)
	if n.after.kind() != '"' && len(dst) > maxShown {
		return append(dst[:0], tooLargeJSON...)
	}
	return dst
}

func (v *viewer) appendValue(dst []byte, n node, masked *bool) []byte {
	kind := n.after.kind()
	switch {
	case n.unknown.isTrue():
		return append(dst, unknownJSON...)
	case kind == 'n':
		return append(dst, "null"...)
	case n.sensitive(), kind == '0' && v.masker.HoldsSecret(n.after.plainNumber()):
		*masked = true
		return append(dst, maskedJSON...)
	case kind == '"':
		return v.appendString(dst, n.after, masked)
	case !n.after.isContainer():
		return append(dst, n.after[:min(len(n.after), maxShown+1)]...)
	}
	dst = append(dst, kind)
	first := len(dst)
	for s, child := range guardedChildren(n) {
		if len(dst) > maxShown {
			break
		}
		// Most members of a provider's objects are null.
		if s.name != nil && !v.showsNulls() && child.after.isNull() && !child.unknown.isTrue() {
			continue
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if s.name != nil {
			dst = append(v.appendValue(dst, node{after: s.name}, masked), ':')
		}
		dst = v.appendValue(dst, child, masked)
	}
	return append(dst, n.after[len(n.after)-1])
}

// appendString appends a string. If it holds JSON with something to hide, that
// is encoded again, since names and places hide more than a search of the text.
func (v *viewer) appendString(dst []byte, s value, masked *bool) []byte {
	text, hid := v.string(s, maxShown)
	*masked = *masked || hid
	start := len(dst)
	dst = appendQuoted(dst, text)
	if string(text) == redact.Placeholder {
		return dst
	}
	document, ok := v.document(s)
	if !ok {
		return dst
	}
	hid = false
	v.documentDepth++
	text = v.appendValue(nil, document, &hid)
	v.documentDepth--
	if !hid && len(text) <= maxShown {
		return dst
	}
	if len(text) > maxShown {
		text = append(text[:maxShown], ellipsis...)
	}
	*masked = *masked || hid
	return appendQuoted(dst[:start], text)
}

// string returns the masked text of s, cut at limit. It looks past the limit so
// as not to show the front half of a secret.
func (v *viewer) string(s value, limit int) (text []byte, masked bool) {
	v.text, _ = unquote(v.text[:0], s.quoted(), limit+redact.Lookahead)
	v.shown.Reset()
	end, masked := v.masker.Mask(&v.shown, v.text, min(len(v.text), limit))
	if end < len(v.text) {
		v.shown.WriteString(ellipsis)
	}
	return v.shown.Bytes(), masked
}
