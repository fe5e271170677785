package cli

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/runner"
	"github.com/planstore/planstore/pkg/client"
)

// linkTimeout is how long a command waits for a link, which it can do without.
const linkTimeout = 3 * time.Second

// plainOrigin matches a public URL that is safe in Markdown and in a file that a shell sources.
var plainOrigin = regexp.MustCompile(`^https?://[\w.:\[\]-]+$`)

// pagePath returns the path of the page for as much as ref names.
func pagePath(ref client.Ref) string {
	var parts []string
	for _, part := range []string{ref.Namespace, ref.Layer, ref.Run, ref.Attempt} {
		if part != "" {
			parts = append(parts, url.PathEscape(part))
		}
	}
	return "/ui/" + strings.Join(parts, "/")
}

// pageURL returns the address of ref's page, or nothing if the server names no public URL.
func (r *remote) pageURL(ctx context.Context, ref client.Ref) string {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	id, err := r.api.WhoAmI(ctx, ref.Namespace)
	if err != nil || !plainOrigin.MatchString(id.PublicURL) {
		return ""
	}
	return id.PublicURL + pagePath(ref)
}

// linked has run name its attempt's page as soon as there is one to watch.
func (r *remote) linked(run *runner.Runner) *runner.Runner {
	run.Begun = func(ctx context.Context, ref client.Ref) {
		r.page = r.pageURL(ctx, ref)
		if r.page != "" {
			r.notef("Watch it at %s", r.page)
		}
	}
	return run
}
