package plan

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/internal/lex"
)

// probeSize is how much of an object is looked at to tell a plan from a
// wrapper's JSON log line.
const probeSize = 64 << 10

// A sourceReader remembers its first failure, so that a failing store is never
// taken for a truncated file, whatever the layers above make of the error.
type sourceReader struct {
	ctx context.Context
	r   io.Reader
	err error
}

func (s *sourceReader) Read(p []byte) (int, error) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.r.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is a failure
		s.err = err
	}
	return n, err
}

// fill is io.ReadFull, but returns r's error as it is.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var m int
		m, err = r.Read(p[n:])
		n += m
	}
	return n, err
}

// A locator finds a plan among the lines that a wrapper printed around it.
type locator struct {
	r       *bufio.Reader
	dec     jsontext.Decoder
	skipped int
	sawText bool
	// afterPlan is set behind a plan, where a wrapper may echo it in a log line.
	afterPlan bool
	// instead is what the skipped text looked like, if anything known.
	instead error
}

func newLocator(r io.Reader) *locator {
	return &locator{r: bufio.NewReaderSize(r, 4*probeSize)}
}

// locate leaves l.r at the plan's opening brace, or says why there is none.
func (l *locator) locate() error {
	head, _ := l.r.Peek(maxDepth + 1) // a failure is kept by the sourceReader
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return notAPlan("it is a binary plan file", "store that as plan.bin, and "+stepShow)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")), bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return notAPlan("it is compressed", "decompress it and upload it again")
	case bytes.Count(head, []byte("[")) > maxDepth:
		return errTooDeep()
	}
	found, err := l.advance()
	switch {
	case found:
		return nil
	case l.instead != nil:
		return l.instead
	case err != nil:
		return err
	case !l.sawText:
		return notAPlan("it is empty", stepShow)
	}
	return notAPlan("it holds no JSON object with a plan's format_version and sections", stepShow)
}

// findsAnother reports whether a second plan follows the first, at once or at
// the start of a line.
func (l *locator) findsAnother() (bool, error) {
	l.afterPlan = true
	head, _ := l.r.Peek(probeSize)
	l.discard(lex.Skip(head, 0, lex.IsSpace))
	return l.advance()
}

// advance tries the first brace of each line until one opens a plan.
func (l *locator) advance() (found bool, err error) {
	for l.skipped <= maxWrapper {
		window, _ := l.r.Peek(probeSize)
		if len(window) == 0 {
			return false, nil
		}
		if l.afterPlan && window[0] != '{' && !bytes.HasPrefix(window, []byte("\ufeff{")) {
			l.skipLine()
			continue
		}
		brace := bytes.IndexByte(window, '{')
		if brace < 0 {
			brace = len(window)
		}
		if brace > 0 {
			l.sawText = l.sawText || lex.Skip(window, 0, lex.IsSpace) < brace
			l.discard(brace)
			continue
		}
		l.sawText = true
		p := l.probe(window)
		if p.isPlan() {
			return true, nil
		}
		if instead := p.resembles(); instead != nil {
			l.instead = instead
		}
		if p.resume > 0 {
			l.discard(p.resume)
		} else {
			l.skipLine()
		}
	}
	return false, overLimit("the text around the plan is over the limit of %d MiB", maxWrapper>>20)
}

func (l *locator) discard(n int) {
	n, _ = l.r.Discard(n)
	l.skipped += n
}

func (l *locator) skipLine() {
	for l.skipped <= maxWrapper {
		line, err := l.r.ReadSlice('\n')
		l.skipped += len(line)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// A probe is what the start of an object shows.
type probe struct {
	version, section, state, event, logLine bool // kinds of name at its top level

	closed   bool // it ended within the window
	overflow bool // it is longer than the window
	cut      bool // the file ended within it
	deep     bool
	resume   int // where to look next; 0 for the next line
}

func (p probe) isPlan() bool {
	switch {
	case p.closed:
		return p.version && p.section
	case p.overflow:
		return p.version || !p.state && !p.event && !p.logLine
	}
	return p.version
}

func (p probe) resembles() error {
	switch {
	case p.event:
		return notAPlan("it holds the event lines of `plan -json`", "save the plan with -out=PLANFILE, and "+stepShow)
	case p.state:
		return errState()
	case p.deep:
		return errTooDeep()
	case p.cut && !p.logLine:
		return errTruncated()
	}
	return nil
}

func (l *locator) probe(window []byte) (p probe) {
	l.dec.Reset(bytes.NewBuffer(window), lenient()...)
	for {
		token, err := l.dec.ReadToken()
		offset := int(l.dec.InputOffset())
		if err != nil {
			ended := errors.Is(err, io.ErrUnexpectedEOF)
			p.overflow = ended && len(window) == probeSize
			p.cut = ended && !p.overflow
			p.resume = bytes.LastIndexByte(window[:offset], '\n') + 1
			return p
		}
		depth := l.dec.StackDepth()
		_, count := l.dec.StackIndex(depth)
		switch {
		case depth == 0:
			p.closed = true
			p.resume = offset
			return p
		case depth > maxDepth:
			p.deep = true
			p.resume = bytes.LastIndexByte(window[:offset], '\n') + 1
			return p
		case token.Kind() == '{' && depth > 1 && window[offset-2] == '\n' && !p.version && !p.section:
			p.resume = offset - 1 // a line was cut short, and this starts the next
			return p
		case token.Kind() == '"' && depth == 1 && count%2 == 1:
			p.note(token.String())
		}
	}
}

func (p *probe) note(name string) {
	switch name {
	case "format_version":
		p.version = true
	case "lineage", "serial", "values":
		p.state = true
	case "@level", "@message", "@module":
		p.event = true
	case "level", "msg", "message", "time", "ts", "severity":
		p.logLine = true
	default:
		p.section = p.section || provesPlan(name)
	}
}

// provesPlan reports whether a section is one that a state file lacks.
func provesPlan(section string) bool {
	switch section {
	case "planned_values", "resource_changes", "resource_drift", "output_changes", "prior_state", "configuration", "errored":
		return true
	}
	return false
}

// lenient spares the decoder a table of every name in a huge map, and accepts
// files that an editor saved in a legacy encoding.
func lenient() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
}

func errTruncated() error {
	return notAPlan("it is truncated: the file ends in the middle of the JSON", "upload the whole file again")
}
