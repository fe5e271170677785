package web

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/planstore/planstore/pkg/api"
)

const (
	// maxTextLine is where a line of a log is cut. The whole file can be downloaded.
	maxTextLine = 16 << 10
	// textLineMarkup and spanMarkup are at least the bytes of HTML around a line and a span.
	textLineMarkup, spanMarkup = 150, 30
	// A log that is live or has failed opens at its end, unless it is larger
	// than this: its lines have to be masked and counted from the start.
	maxOpenAtEnd = 16 << 20

	lastLine = math.MaxInt32
)

// A textView is a window on a log, or on a plan as text.
type textView struct {
	Raw bool
	// Switch leads from the masked text to the raw one, or back, if the reader may.
	Switch, Download string
	Lines            []textLine
	// Page is the address of this attempt's masked text. A link to a line leads
	// there, so that passing it on unmasks nothing.
	Page                       string
	Start, Earlier, Later, End string
	// Marked is the line that the reader has come for, or 0.
	Marked int
	// AtEnd is set when the reader is to start at the last line.
	AtEnd bool
	// Follow streams the lines from the number NextLine on, until the attempt has ended.
	Follow   string
	NextLine int
}

type textLine struct {
	Number int
	Spans  []span
	// Cut counts the bytes past maxTextLine.
	Cut int64
	// Open is set on a last line that has no line break, and may grow.
	Open bool `json:",omitempty"`
}

// A rawLine is a line as the API sent it, with its line break if it has one.
type rawLine struct {
	number int
	text   []byte
	cut    int64
	ended  bool
}

// weight is at least the bytes of HTML that the line makes.
func (l rawLine) weight() int {
	n := textLineMarkup
	for _, c := range l.text {
		switch {
		case c == 0x1b:
			n += spanMarkup
		case c < ' ' || c > '~' || c == '<' || c == '>' || c == '&' || c == '"' || c == '\'' || c == '+':
			n += 5
		default:
			n++
		}
	}
	return n
}

func (l rawLine) draw(p *pen) textLine {
	return textLine{Number: l.number, Spans: p.draw(l.text), Cut: l.cut, Open: !l.ended}
}

type lineReader struct {
	*bufio.Reader
	number int
}

func newLineReader(r io.Reader) *lineReader {
	return &lineReader{Reader: bufio.NewReaderSize(r, maxTextLine)}
}

// next returns a line whose text is good until the next call, and io.EOF after the last.
func (r *lineReader) next() (rawLine, error) {
	r.number++
	text, err := r.ReadSlice('\n')
	line := rawLine{number: r.number, text: text}
	if errors.Is(err, bufio.ErrBufferFull) {
		line.text = bytes.Clone(text)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		text, err = r.ReadSlice('\n')
		line.cut += int64(len(bytes.TrimRight(text, "\n")))
	}
	line.ended = err == nil
	if err == io.EOF && len(line.text) > 0 {
		err = nil
	}
	return line, err
}

// A window says which lines are wanted: the one numbered anchor or, failing
// that, the last, with at most lead bytes of those before it. Those after it
// fill the page.
type window struct {
	anchor, lead int
	// marked is set when the reader is to start at the anchor, and not at the first line.
	marked bool
}

var (
	windowAtStart = window{anchor: 1}
	windowAtEnd   = window{anchor: lastLine, lead: bodyBudget}
)

// read reports whether more lines follow those that it returns.
func (w window) read(r *lineReader) (lines []rawLine, more bool, err error) {
	var weights []int
	total := 0
	for {
		line, err := r.next()
		if err == io.EOF {
			return lines, false, nil
		} else if err != nil {
			return nil, false, err
		}
		weight := line.weight()
		if line.number > w.anchor && total+weight > bodyBudget {
			return lines, true, nil
		}
		line.text = bytes.Clone(line.text)
		lines = append(lines, line)
		weights = append(weights, weight)
		total += weight
		for line.number <= w.anchor && len(lines) > 1 && total > w.lead {
			total -= weights[0]
			lines, weights = lines[1:], weights[1:]
		}
	}
}

// windowAsked reads the parameters: "line" is a line to show amid others, "from"
// the first, "until" the last, and "end" asks for the end.
func (v *visit) windowAsked(otherwise window) (window, error) {
	if v.param("end") != "" {
		return windowAtEnd, nil
	}
	for _, p := range []struct {
		name string
		lead int
	}{{"line", bodyBudget / 2}, {"from", 0}, {"until", bodyBudget}} {
		if n, err := v.number(p.name); n > 0 || err != nil {
			return window{anchor: n, lead: p.lead, marked: p.lead > 0}, err
		}
	}
	return otherwise, nil
}

// wantsRaw reports whether the reader has asked for the text unmasked.
func (v *visit) wantsRaw() bool { return v.param("raw") == "true" }

// textQuery masks target, unless the reader has asked for it raw. A line has the same number in both.
func (v *visit) textQuery(target string) string {
	if v.wantsRaw() {
		return target
	}
	return withQuery(target, "view", "masked", "keepLines", "true")
}

func (v *visit) readText(run *runView, name api.Artifact) (*textView, error) {
	isLog := name == api.RunLog
	info, _ := fileOf(run.Attempt, name)
	opening := windowAtStart
	if isLog && (run.MayGoOn() || run.WentWrong()) && info.Size <= maxOpenAtEnd {
		opening = windowAtEnd
	}
	w, err := v.windowAsked(opening)
	if err != nil {
		return nil, err
	}
	answer, err := v.api.get(v.ctx, v.textQuery(run.Ref.route()+"/"+string(name)))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	lines, more, err := w.read(newLineReader(answer))
	if err != nil {
		return nil, err
	}

	view := &textView{Raw: v.wantsRaw(), AtEnd: w == windowAtEnd, NextLine: 1, Page: run.TabURL(logTab), Download: fileURL(run.Ref, name)}
	if !isLog {
		view.Page = run.TabURL(textTab)
	}
	if w.marked {
		view.Marked = w.anchor
	}
	var p pen
	for _, line := range lines {
		view.Lines = append(view.Lines, line.draw(&p))
		// A line that is still being written is sent again when it is whole.
		view.NextLine = line.number
		if line.ended {
			view.NextLine++
		}
	}
	v.linkText(view, more, run.MayReadRaw)
	if isLog && run.MayGoOn() && !more {
		view.Follow = withQuery("/ui/-/follow/"+run.Ref.String(), "raw", v.param("raw"))
	}
	return view, nil
}

// linkText adds the links to the rest of a text, and to its other form.
func (v *visit) linkText(view *textView, more, mayReadRaw bool) {
	place := withQuery(view.Page, "line", v.param("line"), "from", v.param("from"), "until", v.param("until"), "end", v.param("end"))
	base := view.Page
	if view.Raw {
		base = withQuery(base, "raw", "true")
		view.Switch = place
	} else {
		view.Download = withQuery(view.Download, "view", "masked")
		if mayReadRaw {
			view.Switch = withQuery(place, "raw", "true")
		}
	}
	view.Start = withQuery(base, "from", "1")
	if len(view.Lines) > 0 && view.Lines[0].Number > 1 {
		before := strconv.Itoa(view.Lines[0].Number - 1)
		view.Earlier = withQuery(base, "until", before) + "#L" + before
	}
	if more {
		view.Later = withQuery(base, "from", strconv.Itoa(view.NextLine))
		view.End = withQuery(base, "end", "true")
	}
}

func fileURL(at ref, name api.Artifact) string {
	return "/ui/-/files/" + at.String() + "/" + string(name)
}

// download passes a stored file on as the API gives it, in the API's sandbox.
func (v *visit) download() error {
	switch name := api.Artifact(v.r.PathValue("artifact")); name {
	case api.PlanJSON, api.PlanBin, api.PrettyPlan, api.ShortDiff, api.RunLog:
	default:
		return v.noSuchPage()
	}
	if v.api.authorization == "" {
		return errSignedOut
	}
	// The query goes as it is, so that the API refuses a misspelt "view".
	answer, err := v.api.get(v.ctx, v.at.route()+"/"+v.r.PathValue("artifact")+"?"+v.r.URL.RawQuery)
	if err != nil {
		return err
	}
	defer answer.Close()
	h := v.w.Header()
	for _, name := range []string{"Content-Type", "Content-Length", "Content-Security-Policy"} {
		h[name] = answer.header[name]
	}
	h.Set("Content-Disposition", `attachment; filename="`+v.r.PathValue("artifact")+`"`)
	if _, err := io.Copy(v.w, answer); err != nil {
		// Only a broken connection tells the browser that the file is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}
