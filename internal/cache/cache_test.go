package cache

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestAValueIsLoadedOnceAndAnErrorIsNotKept(t *testing.T) {
	c := New(Options[string, int]{MaximumSize: 10})
	if _, err := c.Get(t.Context(), "key", func(context.Context, string) (int, error) { return 0, io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	loads := 0
	for range 2 {
		value, err := c.Get(t.Context(), "key", func(_ context.Context, key string) (int, error) {
			loads++
			return len(key), nil
		})
		if value != 3 || err != nil || loads != 1 {
			t.Errorf("got %d, %v after %d loads", value, err, loads)
		}
	}
}

func TestOnlyTheVersionThatWasSetIsGiven(t *testing.T) {
	c := NewVersioned[string, int](1 << 20)
	c.Set("key", "v1", 1, 0)
	c.Set("key", "v2", 2, 0)
	if _, stale := c.Get("key", "v1"); stale {
		t.Error("it gave the version before")
	}
	if value, _ := c.Get("key", "v2"); value != 2 {
		t.Errorf("got %d", value)
	}
}
