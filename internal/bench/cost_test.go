package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A cost is what some work took of time and of a server's store calls.
type cost struct {
	took  time.Duration
	calls int
}

func (c cost) String() string { return fmt.Sprintf("%s, %d calls", seconds(c.took), c.calls) }

func (t *target) costOf(b *testing.B, work func()) cost {
	before := t.storeCalls(b, "")
	took := timed(work)
	return cost{took, t.storeCalls(b, "") - before}
}

// storeCalls counts the server's calls so far of one operation, or of all.
func (t *target) storeCalls(b *testing.B, operation string) int {
	return t.metric(b, `planstore_store_calls_total{operation="`+operation)
}

// metric adds up the series that start with prefix, of which there must be one.
func (t *target) metric(b *testing.B, prefix string) (sum int) {
	var text strings.Builder
	must(b, t.metrics.get(b.Context(), "/metrics", &text))
	if !strings.Contains(text.String(), "\n"+prefix) {
		b.Fatalf("/metrics has no %s", prefix)
	}
	for line := range strings.Lines(text.String()) {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			must(b, err)
			sum += int(value)
		}
	}
	return sum
}

// descriptors returns how many files and connections the server has open.
func (t *target) descriptors(b *testing.B) int {
	open, err := os.ReadDir(filepath.Join("/proc", t.pid, "fd"))
	must(b, err)
	return len(open)
}

// peakMemory returns the most that the server has had resident, in bytes.
func (t *target) peakMemory(b *testing.B) (n int64) {
	_, line, _ := strings.Cut(t.proc(b, "status"), "VmHWM:")
	_, err := fmt.Sscan(line, &n)
	must(b, err)
	return n << 10
}

// cpuTime returns the processor time that the server has used, or zero if it is not ours to watch.
func (t *target) cpuTime(b *testing.B) time.Duration {
	if t.pid == "" {
		return 0
	}
	const tick, userField, systemField = 10 * time.Millisecond, 11, 12
	stat := t.proc(b, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	user, userErr := strconv.Atoi(fields[userField])
	system, systemErr := strconv.Atoi(fields[systemField])
	must(b, cmp.Or(userErr, systemErr))
	return time.Duration(user+system) * tick
}

func (t *target) proc(b *testing.B, file string) string {
	text, err := os.ReadFile(filepath.Join("/proc", t.pid, file))
	must(b, err)
	return string(text)
}
