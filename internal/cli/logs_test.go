package cli

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// A peek is a reader that has nothing, and notes what had been shown when it was asked.
type peek struct {
	out   *strings.Builder
	shown string
}

func (p *peek) Read([]byte) (int, error) {
	p.shown = p.out.String()
	return 0, io.EOF
}

func TestATerminalShowsAnOpenLineAtOnce(t *testing.T) {
	var out strings.Builder
	c := &console{out: &out, outTerminal: true}
	waiting := &peek{out: &out}
	log := iotest.OneByteReader(strings.NewReader("one\r\n\x1b[1mEnter\x1b[0m a välue: "))
	const want = "one\nEnter a välue: "
	if err := c.copyLog(io.MultiReader(log, waiting)); err != nil || waiting.shown != want || out.String() != want+"\n" {
		t.Errorf("shown %q while waiting and %q in the end, %v", waiting.shown, out.String(), err)
	}
}
