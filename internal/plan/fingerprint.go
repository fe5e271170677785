package plan

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/planstore/planstore/internal/redact"
)

type digest [sha256.Size]byte

func compareDigests(a, b digest) int { return bytes.Compare(a[:], b[:]) }

// fingerprint combines the digests of a plan's changes, in whatever order.
func fingerprint(changes []digest, errored bool) string {
	slices.SortFunc(changes, compareDigests)
	h := sha256.New()
	for i := range changes {
		h.Write(changes[i][:])
	}
	if errored {
		h.Write([]byte("errored"))
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A record hashes a series of fields. Each is followed by its length and kind,
// so that no two series give the same bytes.
type record struct {
	hash   hash.Hash
	buffer *bufio.Writer
	length uint64
}

func newRecord() *record {
	h := sha256.New()
	return &record{hash: h, buffer: bufio.NewWriterSize(h, 1024)}
}

func (r *record) Write(p []byte) (int, error) {
	r.length += uint64(len(p))
	return r.buffer.Write(p)
}

func (r *record) WriteString(s string) (int, error) {
	r.length += uint64(len(s))
	return r.buffer.WriteString(s)
}

// end closes the field that has been written.
func (r *record) end(kind byte) {
	_, _ = r.buffer.Write(append(binary.BigEndian.AppendUint32(r.buffer.AvailableBuffer(), uint32(r.length)), kind))
	r.length = 0
}

func (r *record) field(s string) {
	_, _ = r.WriteString(s)
	r.end('"')
}

// sum returns the digest and starts a new record.
func (r *record) sum() (d digest) {
	_ = r.buffer.Flush()
	copy(d[:], r.hash.Sum(r.buffer.AvailableBuffer()))
	r.hash.Reset()
	return d
}

// A hasher digests values, whatever their spelling, without their secrets. It
// leaves in what merely looks like a credential: a change to that is a change.
type hasher struct {
	ctx    context.Context
	masker *redact.ValueMasker
	// records has one for each map with a secret key that the walk is within.
	records []*record
	text    []byte
	key     bytes.Buffer
}

func newHasher(ctx context.Context, secrets *redact.Secrets) *hasher {
	return &hasher{ctx: ctx, masker: redact.NewValueMasker(secrets, redact.ForFingerprint), records: []*record{newRecord()}}
}

// change digests what c would do. Why it would is left out.
func (h *hasher) change(c *change) digest {
	r := h.records[0]
	r.field(c.section)
	r.field(maskAddress(h.masker, c.address))
	r.field(maskAddress(h.masker, c.previous))
	r.field(c.deposed)
	r.field(c.actions)
	if c.trigger != "" {
		r.field(maskAddress(h.masker, c.trigger))
	}
	h.value(0, node{after: c.importing}, false)
	return h.sides(c.node, c.section != sectionOutputs)
}

// sides digests n's old and new values.
func (h *hasher) sides(n node, isResource bool) digest {
	h.value(0, n.old(), isResource)
	h.value(0, n.planned(), isResource)
	return h.records[0].sum()
}

func (h *hasher) digest(v value) digest {
	h.value(0, node{after: v}, false)
	return h.records[0].sum()
}

// value adds n.after to the record at the given level. The names of a
// resource's attributes come from its schema, and are never secrets.
func (h *hasher) value(level int, n node, isResource bool) {
	r := h.records[level]
	switch {
	case n.unknown.isTrue():
		r.end('?')
	case n.sensitive():
		r.field(redact.Placeholder)
	case n.container() != 0:
		h.container(level, n, isResource)
	case n.after.kind() == '"':
		h.string(r, n.after)
		r.end('"')
	case n.after.kind() == '0':
		if number := n.after.plainNumber(); h.masker.HoldsSecret(number) {
			r.field(redact.Placeholder)
		} else {
			_, _ = r.Write(number)
			r.end('0')
		}
	default:
		r.end(n.after.kind())
	}
}

func (h *hasher) container(level int, n node, isResource bool) {
	r := h.records[level]
	r.end(n.container())
	// Members with secret keys are ordered by digest, as their place among
	// the others would tell of the key.
	var unordered []digest
	for step, child := range n.children {
		if h.ctx.Err() != nil {
			return
		}
		if step.name == nil {
			h.value(level, child, false)
			continue
		}
		h.key.Reset()
		if isResource {
			h.text, _ = unquote(h.text[:0], step.name.quoted(), maxName)
			h.key.Write(h.text)
		} else if h.string(&h.key, step.name) {
			if level+1 == len(h.records) {
				h.records = append(h.records, newRecord())
			}
			h.records[level+1].field(h.key.String())
			h.value(level+1, child, false)
			unordered = append(unordered, h.records[level+1].sum())
			continue
		}
		_, _ = r.Write(h.key.Bytes())
		r.end(':')
		h.value(level, child, false)
	}
	slices.SortFunc(unordered, compareDigests)
	for i := range unordered {
		_, _ = r.Write(unordered[i][:])
	}
	r.end('}')
}

// string writes the text of v, and reports whether it held a secret.
func (h *hasher) string(out redact.Sink, v value) (masked bool) {
	var rest []byte
	h.text, rest = unquote(h.text[:0], v.quoted(), redact.MaxValue)
	if len(rest) > 0 {
		return h.masker.MaskHuge(out, v.chunks(h.ctx, h.text))
	}
	_, masked = h.masker.Mask(out, h.text, len(h.text))
	return masked
}
