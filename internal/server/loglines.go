package server

import (
	"bufio"
	"io"
	"unicode/utf8"
)

// writeLogLines writes {"results":[…]} with the log split on "\n". It holds no
// line whole, which encoding/json would: one line can be the entire log.
//
// w keeps its first error and returns it from every later call, so only some are checked.
func writeLogLines(w *bufio.Writer, log io.Reader) error {
	_, _ = w.WriteString(`{"results":["`)
	buf := make([]byte, 16<<10)
	for held := 0; ; {
		n, err := log.Read(buf[held:])
		ended := err == io.EOF
		if err != nil && !ended {
			return err
		}
		rest := buf[:held+n]
		for len(rest) > 0 && (ended || utf8.FullRune(rest)) {
			rest = rest[writeEscaped(w, rest):]
		}
		// What is left is the start of a character that the next read completes.
		held = copy(buf, rest)
		if ended {
			_, err := w.WriteString("\"]}\n")
			return err
		}
		if _, err := w.Write(nil); err != nil {
			return err
		}
	}
}

// writeEscaped writes some of the start of text, and returns how much.
func writeEscaped(w *bufio.Writer, text []byte) int {
	plain := 0
	for plain < len(text) && text[plain] >= ' ' && text[plain] < utf8.RuneSelf && text[plain] != '"' && text[plain] != '\\' {
		plain++
	}
	if plain > 0 {
		_, _ = w.Write(text[:plain])
		return plain
	}
	const hex = "0123456789abcdef"
	out := w.AvailableBuffer()
	r, width := utf8.DecodeRune(text) // an invalid byte decodes as U+FFFD
	switch {
	case r == '\n':
		out = append(out, `","`...)
	case r == '"' || r == '\\':
		out = append(out, '\\', byte(r))
	case r == '\r':
		out = append(out, `\r`...)
	case r == '\t':
		out = append(out, `\t`...)
	case r < ' ':
		out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
	default:
		out = utf8.AppendRune(out, r)
	}
	_, _ = w.Write(out)
	return width
}
