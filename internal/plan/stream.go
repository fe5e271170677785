package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A stream reads plans, one pass at a time. The decoder's buffer grows to the
// largest element and serves every later pass.
type stream struct {
	ctx context.Context
	dec jsontext.Decoder
}

// errEnough ends a pass that has seen the sections it wants.
var errEnough = errors.New("enough read")

// pass calls section with the name of each of the plan's top-level members,
// which section must consume.
func (s *stream) pass(src Source, section func(name string) error) error {
	file, err := src()
	if err != nil {
		return fmt.Errorf("open plan: %w", err)
	}
	defer file.Close()

	source := &sourceReader{ctx: s.ctx, r: file}
	err = s.decode(source, section)
	if errors.Is(err, errEnough) || errors.Is(err, ErrNotAPlan) {
		// A damaged object may be found out only at its end, and is then the
		// fault of the store.
		_, _ = io.Copy(io.Discard, source)
	}
	switch {
	case source.err != nil:
		return fmt.Errorf("read plan: %w", source.err)
	case err != nil && !errors.Is(err, errEnough):
		return err
	}
	return s.ctx.Err()
}

func (s *stream) decode(r io.Reader, section func(name string) error) error {
	l := newLocator(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err := l.locate(); err != nil {
		return err
	}
	s.dec.Reset(&elementReader{r: l.r, dec: &s.dec}, lenient()...)
	if err := s.object("the file", section); err != nil {
		return err
	}
	second, err := newLocator(io.MultiReader(bytes.NewReader(s.dec.UnreadBuffer()), l.r)).findsAnother()
	if second {
		return notAPlan("it holds more than one plan", "upload each layer's plan by itself")
	}
	return err
}

// hugeRead is the size from which outgrown buffers are worth a collection.
const hugeRead = 12 << 20

// An elementReader bounds what the decoder holds. It fills the decoder's
// buffer, which would otherwise double when only three quarters full.
type elementReader struct {
	r    io.Reader
	dec  *jsontext.Decoder
	read int64
}

func (e *elementReader) Read(p []byte) (int, error) {
	if e.read-e.dec.InputOffset() >= maxElement {
		return 0, errTooLarge
	}
	if len(p) >= hugeRead && e.read-e.dec.InputOffset() >= hugeRead {
		// The decoder has just doubled its buffer. Left to the collector's own
		// pace, the outgrown ones would add as much again to the peak.
		debug.FreeOSMemory()
	}
	held := int(e.read - e.dec.InputOffset())
	n, err := fill(e.r, p[:min(len(p), maxElement-held)])
	// To ask for more, the decoder would first double its buffer.
	if held+n == maxElement && !endsWithin(e.dec.UnreadBuffer(), p[:n]) {
		return 0, errTooLarge
	}
	e.read += int64(n)
	return n, err
}

// endsWithin reports whether the JSON value that the parts start with ends in them.
func endsWithin(parts ...[]byte) bool {
	depth := 0
	inString := false
	escaped := false
	for _, part := range parts {
		for _, b := range part {
			switch {
			case escaped:
				escaped = false
			case b == '"':
				inString = !inString
				if !inString && depth == 0 {
					return true
				}
			case inString:
				escaped = b == '\\'
			case b == '{' || b == '[':
				depth++
			case b == '}' || b == ']':
				depth--
				if depth <= 0 {
					return true
				}
			}
		}
	}
	return false
}

var errTooLarge = errors.New("element too large")

// explain replaces a decoder's error, which quotes the file.
func (s *stream) explain(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, errTooLarge):
		return overLimit("one resource or section is over the limit of %d MiB", maxElement>>20)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errTruncated()
	case !errors.As(err, &syntax):
		return err
	case syntax.Err != nil && strings.Contains(syntax.Err.Error(), "max depth"):
		return errTooDeep()
	}
	return notAPlan(fmt.Sprintf("its JSON is invalid or truncated %d bytes into the plan", syntax.ByteOffset),
		stepShow+", keeping other output out of it")
}

// value returns the next value, which is valid until the next read.
func (s *stream) value() (value, error) {
	raw, err := s.dec.ReadValue()
	if err != nil {
		return nil, s.explain(err)
	}
	if len(raw) > 2*maxDepth {
		if _, depth := measure(raw); depth > maxDepth {
			return nil, errTooDeep()
		}
	}
	return value(raw), s.ctx.Err()
}

// skip passes over a value, holding no more than one of its resources.
func (s *stream) skip() error {
	const resourceDepth = 5 // of prior_state.values.root_module.resources[i]
	kind := s.dec.PeekKind()
	switch {
	case kind == '{' && s.dec.StackDepth() < resourceDepth:
		return s.object("", func(string) error { return s.skip() })
	case kind == '[' && s.dec.StackDepth() < maxDepth:
		return s.each('[', "", s.skip)
	}
	_, err := s.value()
	return err
}

// each calls item, which must consume it, for each item of an array or object.
// A null counts as an empty one.
func (s *stream) each(open jsontext.Kind, what string, item func() error) error {
	token, err := s.dec.ReadToken()
	switch {
	case err != nil:
		return s.explain(err)
	case token.Kind() == 'n':
		return nil
	case token.Kind() != open:
		return errShape(what)
	case s.dec.StackDepth() > 2*maxDepth:
		return errTooDeep()
	}
	for kind := s.dec.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = s.dec.PeekKind() {
		if err := item(); err != nil {
			return err
		}
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return s.explain(err)
	}
	return nil
}

func (s *stream) object(what string, member func(name string) error) error {
	return s.each('{', what, func() error {
		name, err := s.value()
		if err != nil {
			return err
		}
		return member(name.text())
	})
}

// values calls visit with each element of an array.
func (s *stream) values(what string, visit func(value) error) error {
	return s.each('[', what, func() error {
		v, err := s.value()
		if err != nil {
			return err
		}
		return visit(v)
	})
}

// namedValues calls visit with each member of an object.
func (s *stream) namedValues(what string, visit func(name string, v value) error) error {
	return s.object(what, func(name string) error {
		v, err := s.value()
		if err != nil {
			return err
		}
		return visit(name, v)
	})
}
