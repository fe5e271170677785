package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/planstore/planstore/pkg/client"
)

// A bill counts store calls by what they cost: stores charge for a LIST as for a PUT, and for a HEAD as for a GET.
type bill struct{ writes, reads int }

func (c bill) String() string { return fmt.Sprintf("%d PUTs and LISTs, %d GETs", c.writes, c.reads) }

func (t *target) billOf(b *testing.B, work func()) bill {
	sofar := func() bill {
		return bill{t.storeCalls(b, "put") + t.storeCalls(b, "list"), t.storeCalls(b, "get") + t.storeCalls(b, "stat")}
	}
	before := sofar()
	work()
	after := sofar()
	return bill{after.writes - before.writes, after.reads - before.reads}
}

// liveBill counts the calls behind the prices in docs/operating.md.
func (l *lab) liveBill(b *testing.B) {
	const appends, appendLimit = 600, 2.3
	t := l.newSite(b).near
	burrito := t.billOf(b, func() { must(b, t.putRun(b.Context(), "burrito", "run", l.sample...)) })
	l.report(b, row{work: "Store calls: a Burrito run's five uploads", measured: burrito.String()})

	attempt := attemptPath(namespace, "layer", "run")
	var appending bill
	whole := t.billOf(b, func() {
		must(b, t.putState(b.Context(), attempt, client.Running))
		appending = t.billOf(b, func() { must(b, newScript(appends).play(b.Context(), t, attempt, 20*time.Millisecond)) })
		must(b, t.putState(b.Context(), attempt, client.Succeeded))
	})
	each := float64(appending.writes) / appends
	l.report(b, row{work: "Store calls: a run of 600 appends", measured: whole.String()})
	l.report(b, row{work: "PUTs and LISTs for an append", measured: fmt.Sprintf("%.2f", each), target: judged(fmt.Sprint(appendLimit), each <= appendLimit)})
}

func (l *lab) liveQuiet(b *testing.B) {
	const silence, watched, listLimit, delayLimit = 10 * time.Second, 30 * time.Second, 0.7, 3 * time.Second
	s := l.newSite(b)
	t := s.replica(b)
	run := l.startRun(b, s.near, "layer", awaitFile+printClock)
	log, err := t.client(b).Log(b.Context(), run.ref, client.LogOptions{Follow: true})
	must(b, err)
	defer log.Close()
	time.Sleep(silence)
	before := t.storeCalls(b, "list")
	counting := timed(func() { time.Sleep(watched) })
	rate := float64(t.storeCalls(b, "list")-before) / counting.Seconds()
	run.release(b)
	line, err := bufio.NewReader(log).ReadString('\n')
	must(b, err)
	delay := time.Since(printedAt(b, line[:len(line)-1]))
	l.report(b, row{work: "LISTs a second for a followed log after 10 s of silence", measured: fmt.Sprintf("%.2f", rate), target: judged(fmt.Sprint(listLimit), rate <= listLimit)})
	l.report(b, row{work: "From its next line to the follower", measured: seconds(delay), target: within(delayLimit, delay)})
}

func (l *lab) liveAwaited(b *testing.B) {
	const backingOff, watched, pollLimit = 25 * time.Second, 30 * time.Second, 3
	s := l.newSite(b)
	commands := [][]string{{"logs", "-f"}, {"wait"}}
	var replicas []*target
	for _, args := range commands {
		t := s.replica(b)
		cmd := l.command(b, t, append(args, namespace+"/layer/run")...)
		must(b, cmd.Start())
		b.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
		replicas = append(replicas, t)
	}
	polls := func(t *target) int { return t.metric(b, `planstore_http_requests_total{method="GET",route="/v1`) }
	time.Sleep(backingOff)
	before := []int{polls(replicas[0]), polls(replicas[1])}
	time.Sleep(watched)
	for i, t := range replicas {
		n := polls(t) - before[i]
		l.report(b, row{work: "Polls in 30 s for a run that has not begun: " + commands[i][0], measured: fmt.Sprint(n), target: judged(fmt.Sprint(pollLimit), n <= pollLimit)})
	}
}

// asOverEthernet shrinks loopback's segments, with which each socket would buffer megabytes.
func asOverEthernet(_, _ string, conn syscall.RawConn) (err error) {
	controlErr := conn.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1460) })
	return errors.Join(controlErr, err)
}

// liveStalled spreads followers over a long live log. They read nothing.
func (l *lab) liveStalled(b *testing.B) {
	const followers, pieces = 1024, 200
	s := l.newSite(b)
	attempt := attemptPath(namespace, "layer", "run")
	piece, err := io.ReadAll(newText(client.MaxAppend).reader())
	must(b, err)
	must(b, s.near.putState(b.Context(), attempt, client.Running))
	for i := range pieces {
		must(b, s.near.send(b.Context(), http.MethodPost, fmt.Sprint(attempt, "run.log?offset=", i*len(piece)), piece))
	}
	s.distant.Env = append(s.distant.Env, "PLANSTORE_CLIENT_TIMEOUT=10m") // or the first are cut off before the last have stalled
	t := s.replica(b)
	distant := &http.Client{Transport: &http.Transport{DialContext: (&net.Dialer{Control: asOverEthernet}).DialContext}}
	must(b, allAtOnce(b.Context(), followers, func(_ context.Context, i int) error {
		url := fmt.Sprint(t.url, attempt, "run.log?follow=true&offset=", i*(pieces*len(piece)/followers))
		req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", t.token)
		res, err := distant.Do(req) // the body is closed when b ends
		if err == nil && res.StatusCode != http.StatusOK {
			err = errors.New(res.Status)
		}
		return err
	}))
	// The followers have stalled once the sockets are full, and the server fetches no more.
	for fetched := -1; fetched != t.storeCalls(b, "get"); {
		fetched = t.storeCalls(b, "get")
		time.Sleep(2 * time.Second)
	}
	work := "1024 stalled followers of a 200 MiB live log"
	if served := t.metric(b, "planstore_log_followers"); served != followers {
		b.Fatalf("only %d followers were still being served", served)
	}
	l.report(b, row{work: work + ": GETs", measured: fmt.Sprint(t.storeCalls(b, "get"))})
	l.reportPeak(b, work, t, floodMemory)
}
