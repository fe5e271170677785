package localtoken

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func newHome(t *testing.T) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	path, err := Path()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEnsure(t *testing.T) {
	old := strings.Repeat("k", 40)
	for name, tc := range map[string]struct {
		content string
		mode    os.FileMode
		reused  bool
	}{
		"missing":        {},
		"sound":          {old + "\n", 0o600, true},
		"saved in BOM":   {"\ufeff" + old + "\r\n", 0o600, true},
		"empty":          {"", 0o600, false},
		"guessable":      {"admin\n", 0o600, false},
		"open to others": {old + "\n", 0o644, false},
	} {
		t.Run(name, func(t *testing.T) {
			path := newHome(t)
			if tc.mode != 0 {
				for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(tc.content), 0o600), os.Chmod(path, tc.mode)} {
					if err != nil {
						t.Fatal(err)
					}
				}
			}
			tokens := make([]string, 16)
			var servers sync.WaitGroup
			for i := range tokens {
				servers.Go(func() {
					var err error
					tokens[i], _, err = Ensure()
					if err != nil {
						t.Error(err)
					}
				})
			}
			servers.Wait()

			stored, sound := read(path)
			if !sound || (stored == old) != tc.reused {
				t.Fatalf("stored %q (sound: %v); want it reused: %v", stored, sound, tc.reused)
			}
			for _, token := range tokens {
				if token != stored {
					t.Fatalf("a server got %q, but the file holds %q", token, stored)
				}
			}
		})
	}
}

func TestEnsureWithoutHome(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	if _, _, err := Ensure(); err == nil || !strings.Contains(err.Error(), "set HOME") {
		t.Fatalf("got %v, want advice to set HOME", err)
	}
}
