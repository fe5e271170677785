package web

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/planstore/planstore/pkg/api"
)

// A ref names a namespace, or something within one. Its later parts may be
// empty. The API judges the names.
type ref struct{ Namespace, Layer, Run, Attempt string }

func (r ref) parts() []string {
	var parts []string
	for _, part := range []string{r.Namespace, r.Layer, r.Run, r.Attempt} {
		if part == "" {
			break
		}
		parts = append(parts, url.PathEscape(part))
	}
	return parts
}

// String returns the form that commands take: NS/LAYER/RUN/ATTEMPT.
func (r ref) String() string { return strings.Join(r.parts(), "/") }

// Page returns the path of its page.
func (r ref) Page() string { return home + r.String() }

// LayerPage returns the path of its layer's page.
func (r ref) LayerPage() string { return r.layer().Page() }

// route returns its path in the API.
func (r ref) route() string {
	route := "/v1"
	for i, part := range r.parts() {
		route += [...]string{"/namespaces/", "/layers/", "/runs/", "/attempts/"}[i] + part
	}
	return route
}

func (r ref) namespace() ref { return ref{Namespace: r.Namespace} }

func (r ref) layer() ref { return ref{Namespace: r.Namespace, Layer: r.Layer} }

// Of returns a run of the same layer.
func (r ref) Of(run string) ref { return ref{r.Namespace, r.Layer, run, ""} }

// At returns an attempt of the same run.
func (r ref) At(attempt int) ref { return ref{r.Namespace, r.Layer, r.Run, strconv.Itoa(attempt)} }

func (r ref) source(s api.PlanSource) ref { return r.Of(s.Run).At(s.Attempt) }

// A link is one of a row of links, of which one may be the current one.
type link struct {
	Text, URL string
	Current   bool
}

func (r ref) crumbs() (crumbs []link) {
	for _, above := range []ref{r.namespace(), r.layer(), r.Of(r.Run)}[:min(3, len(r.parts()))] {
		crumbs = append(crumbs, link{Text: path.Base(above.String()), URL: above.Page()})
	}
	return crumbs
}

// withQuery sets parameters of target, given as names and values in turn. An
// empty value removes one.
func withQuery(target string, pairs ...string) string {
	path, rawQuery, _ := strings.Cut(target, "?")
	query, _ := url.ParseQuery(rawQuery)
	for i := 0; i < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// here returns the current page's address with some parameters changed.
func (v *visit) here(pairs ...string) string { return withQuery(v.r.URL.RequestURI(), pairs...) }

// localPath returns target if it is one of the pages, and else the first page.
// Nothing that begins with /ui/ can name another host, but ".." could leave them.
func localPath(target string) string {
	u, err := url.Parse(target)
	if err != nil || len(target) > maxURL || !strings.HasPrefix(target, home) ||
		!strings.HasPrefix(path.Clean(u.Path)+"/", home) || strings.Contains(u.Path, `\`) {
		return home
	}
	return u.String()
}

// number returns a parameter that counts from 1, or 0 if it is not given.
func (v *visit) number(name string) (int, error) {
	text := v.param(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, refusal(http.StatusBadRequest, "%s is %.20q; give a whole number from 1", name, text)
	}
	return int(n), nil
}

// flag returns a parameter that is true or false. It is false if it is not given.
func (v *visit) flag(name string) (bool, error) {
	text := cmp.Or(v.param(name), "false")
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, refusal(http.StatusBadRequest, "%s is %.20q; give true or false", name, text)
	}
	return on, nil
}

// A pager is the part of a long list that a page shows.
type pager struct {
	// First and Last count from 1.
	First, Last, Total int
	Previous, Next     string
}

// paginate returns the part of items that the parameter "page" asks for. Past the end it is the last part.
func paginate[T any](v *visit, items []T, size int) ([]T, pager, error) {
	n, err := v.number("page")
	last := max(1, (len(items)+size-1)/size)
	n = min(max(n, 1), last)
	p := pager{First: (n-1)*size + 1, Last: min(n*size, len(items)), Total: len(items)}
	if n > 1 {
		p.Previous = v.here("page", strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = v.here("page", strconv.Itoa(n+1))
	}
	return items[p.First-1 : p.Last], p, err
}

// A chip is a count that works as a filter.
type chip struct {
	badge
	Count   int
	URL     string
	Current bool
}

// chip returns a filter that sets a parameter, or clears it if it is set already.
func (v *visit) chip(param, value string, b badge, count int) chip {
	c := chip{badge: b, Count: count, Current: v.param(param) == value}
	if c.Current {
		value = ""
	}
	c.URL = v.here(param, value, "page", "")
	return c
}

// containsFold is the test of every filter box.
func containsFold(text, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
