package runner

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/planstore/planstore/internal/redact"
)

// mockWarning is in Terragrunt's only sign that it has used mock outputs.
const mockWarning = "mock outputs provided and returning those"

// A logFilter stands between a command's output and its stored log. It keeps
// the values of ephemeral variables out, and watches for mock outputs.
type logFilter struct {
	out    io.Writer // never fails
	mocked atomic.Bool

	mu     sync.Mutex
	recent []byte // the last bytes, in which the warning may have begun
	values []string
	masker *redact.Writer // nil while there are no values
}

// learn hides what a call gives its ephemeral variables, from now on.
func (f *logFilter) learn(c call) {
	values := c.ephemeralValues()
	f.mu.Lock()
	defer f.mu.Unlock()
	known := len(f.values)
	for _, value := range values {
		if !slices.Contains(f.values, value) {
			f.values = append(f.values, value)
		}
	}
	if len(f.values) > known {
		f.restartMasker()
	}
}

func (f *logFilter) restartMasker() {
	if f.masker != nil {
		_ = f.masker.Close()
	}
	secrets := redact.NewCollector()
	for _, value := range f.values {
		secrets.AddString([]byte(value))
	}
	f.masker = redact.NewSecretsWriter(f.out, secrets.Secrets())
}

func (f *logFilter) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = append(f.recent, p...)
	if bytes.Contains(f.recent, []byte(mockWarning)) {
		f.mocked.Store(true)
	}
	f.recent = slices.Delete(f.recent, 0, max(0, len(f.recent)-len(mockWarning)))

	if f.masker == nil {
		return f.out.Write(p)
	}
	_, _ = f.masker.Write(p)
	return len(p), f.masker.Flush()
}

// flush writes what was held back in case a value went on in the next line.
func (f *logFilter) flush() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.masker != nil {
		f.restartMasker()
	}
}
