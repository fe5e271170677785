package blobtest

import (
	"fmt"
	"slices"

	"github.com/planstore/planstore/internal/blob"
)

// names follows a listing to its end, with q's limit on every page.
func (s suite) names(q blob.Query) []string {
	s.Helper()
	var names []string
	for range 5000 {
		page, err := s.Bucket.List(s.Context(), q)
		s.ok(err)
		if len(page.Entries) > q.PageSize() {
			s.Fatalf("a page for %+v has %d entries", q, len(page.Entries))
		}
		for _, e := range page.Entries {
			names = append(names, e.Name)
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			return names
		}
	}
	s.Fatalf("the listing of %+v does not end", q)
	return nil
}

func (s suite) lists(q blob.Query, want ...string) {
	s.Helper()
	if got := s.names(q); !slices.Equal(got, want) {
		s.Errorf("%+v lists %d names, want %d:\n got %.500s\nwant %.500s", q, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s suite) listsInAnyOrder(q blob.Query, want ...string) {
	s.Helper()
	if got := s.names(q); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.Errorf("%+v lists %q, want %q in some order", q, got, want)
	}
}

func (s suite) root() {
	s.lists(blob.Query{})
	s.put("object")
	s.lists(blob.Query{}, "root/object")
	if got := s.names(blob.Query{Folders: true}); !slices.Contains(got, "root") {
		s.Errorf("the top folders are %q, want root among them", got)
	}
}

func (s suite) siblingRuns() {
	s.put("r1/2/log", "r1/9/log", "r1/10/log", "r1/10/plan", "r1/note", "r10/0/log")
	s.lists(blob.Query{Prefix: s.dir, Folders: true}, "r1", "r10")
	s.lists(blob.Query{Prefix: s.dir.Sub("r1"), Folders: true}, "10", "2", "9")
	s.lists(blob.Query{Prefix: s.dir.Sub("r1")}, "10/log", "10/plan", "2/log", "9/log", "note")
	s.lists(blob.Query{Prefix: s.dir.Sub("r10")}, "0/log")
	s.lists(blob.Query{Prefix: s.dir.Sub("r")})
}

// paging cuts pages between the names whose order stores disagree on.
func (s suite) paging() {
	objects := []string{"a", "r-a/0/x", "r-a/1/x", "r-z", "r.b/0/x", "r/0/x", "r/0/y", "r/1/x", "r0/0/x", "s", "t/x"}
	s.put(objects...)
	for limit := 1; limit <= 4; limit++ {
		s.listsInAnyOrder(blob.Query{Prefix: s.dir, Limit: limit}, objects...)
		s.listsInAnyOrder(blob.Query{Prefix: s.dir, Limit: limit, Folders: true}, "r", "r-a", "r.b", "r0", "t")
	}
}

// crowdedSiblings pages through "app" when many names extend its own, which
// makes MinIO end a listing early.
func (s suite) crowdedSiblings() {
	objects, folders := []string{"z/x"}, []string{"app", "z"}
	for i := range 12 {
		objects = append(objects, fmt.Sprintf("app/%d/x", i), fmt.Sprintf("app-%d/x", i), fmt.Sprintf("app.%d", i))
		folders = append(folders, fmt.Sprintf("app-%d", i))
	}
	s.put(objects...)
	s.listsInAnyOrder(blob.Query{Prefix: s.dir, Limit: 2}, objects...)
	s.listsInAnyOrder(blob.Query{Prefix: s.dir, Limit: 1, Folders: true}, folders...)
}

// freshPages changes the bucket between two pages.
func (s suite) freshPages() {
	s.put("a/x", "b/x", "d/x", "e/x", "g/x")
	next := func(folders bool) blob.Query {
		q := blob.Query{Prefix: s.dir, Folders: folders}
		for seen := 0; seen < 2; {
			q.Limit = 2 - seen
			page, err := s.Bucket.List(s.Context(), q)
			s.ok(err)
			seen += len(page.Entries)
			q.Cursor = page.Next
			if q.Cursor == "" {
				s.Fatalf("the listing ends after %d entries", seen)
			}
		}
		q.Limit = 0
		return q
	}
	objects, folders := next(false), next(true)
	s.put("f/x")
	s.lists(folders, "d", "e", "f", "g")
	s.ok(s.Bucket.Delete(s.Context(), s.key("b/x")))
	s.ok(s.Bucket.Delete(s.Context(), s.key("d/x")))
	s.lists(objects, "e/x", "f/x", "g/x")
}

func (s suite) manyAttempts() {
	var attempts, objects []string
	for n := range blob.MaxPage + 5 {
		attempts = append(attempts, fmt.Sprint(n))
	}
	slices.Sort(attempts)
	for _, attempt := range attempts {
		objects = append(objects, attempt+"/log")
	}
	s.put(objects...)
	s.lists(blob.Query{Prefix: s.dir, Folders: true}, attempts...)
	s.lists(blob.Query{Prefix: s.dir}, objects...)
}

func (s suite) folderMarkers() {
	s.PutFolderMarker(s.T, s.dir)
	s.PutFolderMarker(s.T, s.dir.Sub("run"))
	s.put("run/0/log")
	for _, limit := range []int{0, 1} {
		s.lists(blob.Query{Prefix: s.dir, Limit: limit}, "run/0/log")
		s.lists(blob.Query{Prefix: s.dir, Limit: limit, Folders: true}, "run")
		s.lists(blob.Query{Prefix: s.dir.Sub("run"), Limit: limit, Folders: true}, "0")
	}
}
