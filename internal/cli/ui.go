package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
)

// browserTimeout is how long a browser gets to come for its link.
const browserTimeout = 30 * time.Second

func uiCommand() *cobra.Command {
	form := targetForm{1, 4}
	cmd := &cobra.Command{
		Use:   "ui [" + form.String() + "]",
		Short: "Open a page in the browser, signed in",
		Long: `Open the page of every layer, or of a namespace, layer or run, signed in with
the token that the other commands would use. The session lasts as long as that
token. Where no browser opens, the link is printed; it holds the token.`,
		Args: argsBetween(0, 1),
	}
	printOnly := cmd.Flags().Bool("print", false, "print the link, and open no browser")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		ref, err := form.parseOptional(args)
		if err != nil {
			return err
		}
		id, err := r.api.WhoAmI(ctx, "")
		if err != nil {
			return err
		}
		if !id.Pages {
			return errors.New("this server has no pages; start it without --ui=false, or upgrade it")
		}
		token, err := r.conn.token(ctx)
		if err != nil {
			return err
		}
		// A browser sends the fragment to no server, so no proxy can log it.
		server := strings.TrimRight(r.conn.server, "/")
		link := server + "/ui/-/signin"
		if ref.Namespace != "" {
			link += "?next=" + url.QueryEscape(pagePath(ref))
		}
		link += "#token=" + url.QueryEscape(token)

		if r.asJSON {
			r.printJSON(map[string]string{"url": link})
			return nil
		}
		if !*printOnly {
			if err = openInBrowser(ctx, link); err == nil {
				r.notef("Opened %s as %s.", server+pagePath(ref), id.Name)
				return nil
			} else if ctx.Err() != nil {
				return err
			}
			r.notef("No browser opened (%v). Open this link, and keep it to yourself:", err)
		}
		r.printf("%s", link)
		return nil
	}, form.complete)
}

// openInBrowser keeps link out of the browser's arguments, which every user of
// the machine can read. The browser gets an address on loopback that leads to it once.
func openInBrowser(ctx context.Context, link string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var used atomic.Bool
	path := "/" + rand.Text()
	outcome := make(chan error, 2)
	server := &http.Server{ReadHeaderTimeout: browserTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path || used.Swap(true) {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Location", link)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusSeeOther)
		outcome <- http.NewResponseController(w).Flush()
	})}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	defer server.Close()

	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	go func() {
		// Some openers end at once, and some only with the browser.
		if err := exec.Command(cmp.Or(os.Getenv("BROWSER"), opener), "http://"+listener.Addr().String()+path).Run(); err != nil {
			outcome <- err
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-time.After(browserTimeout):
		return errors.New("none came for the page")
	case <-ctx.Done():
		return ctx.Err()
	}
}
