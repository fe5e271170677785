package blob_test

import (
	"errors"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

// anySegments draws from few letters, so that names often extend each other.
var anySegments = rapid.SliceOfN(rapid.StringMatching(`[ab0é][ab0é. %-]{0,2}`), 1, 3)

func TestKeysAndPrefixesAreWellFormed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		above, below := anySegments.Draw(t, "above"), anySegments.Draw(t, "below")
		prefix := blob.Prefix{}.Sub(above...)
		key, name := prefix.Key(below...), strings.Join(below, "/")
		if want := strings.Join(above, "/") + "/"; prefix.String() != want || key.String() != want+name {
			t.Fatalf("prefix %q, key %q", prefix, key)
		}
		for _, listed := range []string{key.String(), prefix.Sub(below...).String()} {
			if got, ok := prefix.Relative(listed); !ok || got != name {
				t.Fatalf("Relative(%q) = %q, %v", listed, got, ok)
			}
		}
		if parsed, err := prefix.ParseKey(name); err != nil || parsed != key {
			t.Fatalf("ParseKey(%q) = %q, %v", name, parsed, err)
		}
		if slashed := key.Slashed(); key.IsSlashed() || !slashed.IsSlashed() || slashed.Slashed() != slashed || slashed != prefix.Slashed().Key(below...) {
			t.Fatalf("%q is slashed as %q", key, slashed)
		}
	})
}

func TestAPrefixHoldsOnlyItsOwnKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dir, name := anySegments.Draw(t, "dir"), anySegments.Draw(t, "name")
		_, got := blob.Prefix{}.Sub(dir...).Relative(blob.Prefix{}.Key(name...).String())
		if want := len(name) > len(dir) && slices.Equal(name[:len(dir)], dir); got != want {
			t.Fatalf("%q holds %q: %v", dir, name, got)
		}
	})
}

func TestParsedPathsStayInPlace(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"/", "/", ".", "..", "a", "b", "é", "\\", "\x00", "\n", "\xff", strings.Repeat("x", 128)})
	rapid.Check(t, func(t *rapid.T) {
		typed := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "")
		safe := func(p string) {
			longest := slices.MaxFunc(strings.Split(p, "/"), func(a, b string) int { return len(a) - len(b) })
			if path.Clean("/"+p) != "/"+p || strings.ContainsAny(p, "\\\x00\n") || !utf8.ValidString(p) || len(longest) > blob.MaxSegment {
				t.Fatalf("%q was accepted as %q", typed, p)
			}
		}
		if key, err := (blob.Prefix{}).ParseKey(typed); err == nil {
			safe(key.String())
		}
		if prefix, err := blob.ParsePrefix(typed); err == nil {
			safe(prefix.Key("object").String())
			if again, err := blob.ParsePrefix("//" + prefix.String() + "/"); err != nil || again != prefix {
				t.Fatalf("stray slashes turn %q into %q, %v", prefix, again, err)
			}
		}
	})
}

func TestStoragePrefixCountsTowardsTheKeyLimit(t *testing.T) {
	long := strings.Repeat("x", blob.MaxSegment)
	b := blob.WithPrefix(blobtest.NewMemory(), blob.Prefix{}.Sub(long, long, long))
	put(t, b, blob.Prefix{}.Key(long[1:], "a"), nil) // exactly MaxKey
	if err := b.Put(t.Context(), blob.Prefix{}.Key(long, "a"), blob.BytesBody(nil), ""); !errors.Is(err, blob.ErrKeyTooLong) {
		t.Errorf("Put = %v, want ErrKeyTooLong", err)
	}
}
