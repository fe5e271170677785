package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/planstore/planstore/pkg/client"
)

func (r response) lineNumbers() (numbers []int) {
	for _, text := range r.find(`<div id="L(\d+)"`) {
		n, _ := strconv.Atoi(text)
		numbers = append(numbers, n)
	}
	return numbers
}

func TestALongLogIsReadInWindows(t *testing.T) {
	const lines, page = 12_000, "/ui/team/net/run?tab=log"
	f := start(t)
	var log strings.Builder
	var all []int
	for n := 1; n <= lines; n++ {
		fmt.Fprintf(&log, "\x1b[1mline\x1b[0m %d.\n", n)
		all = append(all, n)
	}
	f.put("team/net/run", client.RunLog, log.String())

	var forward, backward []int
	for link := page + "&from=1"; link != ""; {
		r := f.get(link).is(http.StatusOK)
		forward, link = append(forward, r.lineNumbers()...), r.link("Later lines")
	}
	for link := page + "&end=true"; len(backward) == 0 || backward[0] > 1; {
		r := f.get(link).is(http.StatusOK)
		backward, link = append(r.lineNumbers(), backward...), r.link("Earlier lines")
	}
	backward = slices.Compact(slices.Sorted(slices.Values(backward)))
	if !slices.Equal(forward, all) || !slices.Equal(backward, all) {
		t.Errorf("paging shows %d lines forwards and %d backwards, of %d", len(forward), len(backward), lines)
	}
	f.get(page+"&line=7000").is(http.StatusOK, "6999line 6999.", "7000line 7000.", "7001line 7001.")
	f.get(page+"&line=99999").is(http.StatusOK, "line 12000.")
	f.get(page+"&line=x").is(http.StatusBadRequest, "whole number")
}

func TestNoLogMakesALargePage(t *testing.T) {
	f := start(t)
	for _, unit := range []string{"\n", "a", `"`, "\x00", "\xff", "\t", "\u202e", "\x1b[1;4;31ma"} {
		for _, log := range []string{strings.Repeat(unit, 300_000), strings.Repeat(strings.Repeat(unit, 1000)+"\n", 700)} {
			f.put("team/net/run", client.RunLog, log)
			f.get("/ui/team/net/run?raw=true").is(http.StatusOK) // which checks its size
		}
	}
	f.put("team/net/run", client.RunLog, strings.Repeat("a", maxTextLine+5)+"\nnext")
	f.get("/ui/team/net/run").is(http.StatusOK, "5 more bytes", "2next")
}

func TestDrawingALine(t *testing.T) {
	var p pen
	for _, c := range []struct {
		line string
		want []span
	}{
		{"\x1b[1m\x1b[32mgreen\r\n", []span{{"c2 b", "green"}}},
		{"still\x1b[m plain", []span{{"c2 b", "still"}, {"", " plain"}}},
		{"\x1b[8;30;40mnever hidden\x1b[2K", []span{{"", "never hidden"}}},
		{"\x1b[38;5;1m\x1b[48;2;1;4;31;91mred\x1b[38m\x1b[0m", []span{{"c1", "red"}}},
		{"destroy\rkeep \u202e\x1b]8", []span{{"", "destroy\nkeep \\u202e\\x1b]8"}}},
	} {
		if got := p.draw([]byte(c.line)); !slices.Equal(got, c.want) {
			t.Errorf("%q is drawn as %q, want %q", c.line, got, c.want)
		}
	}
}
