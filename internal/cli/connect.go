package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/planstore/planstore/internal/localtoken"
	"github.com/planstore/planstore/pkg/client"
)

const defaultServer = "http://127.0.0.1:8080"

// A remote is what a command that calls the server works with.
type remote struct {
	*console
	api    *client.Client
	conn   *connection
	asJSON bool
	// page is the address of the page of the attempt that the command has begun, if it has one.
	page string
}

// remoteCommand completes cmd with the flags that find the server, with shell
// completion of its arguments, and with advice on failures to connect.
func remoteCommand(cmd *cobra.Command, run func(context.Context, *remote, []string) error, args ...argCompleter) *cobra.Command {
	conn := newConnection(cmd, args)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := conn.remote(cmd)
		if err != nil {
			return err
		}
		if err := run(cmd.Context(), r, args); err != nil {
			return conn.advise(err)
		}
		return r.err
	}
	return cmd
}

// A connection is the settings that find a server and prove who is calling.
type connection struct {
	server, tokenFile, caFile string
	serviceAccount, audience  string
	cluster                   cluster
	asJSON                    bool
	// open sets token, and the advice for when the server rejects it.
	token      client.TokenSource
	ifRejected string
}

// newConnection gives cmd the flags and the completion of a remote command.
func newConnection(cmd *cobra.Command, args []argCompleter) *connection {
	c := &connection{}
	flags := cmd.Flags()
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	flags.StringVar(&c.server, "server", "", "the server's `URL` (PLANSTORE_SERVER; default "+defaultServer+")")
	flags.StringVar(&c.tokenFile, "token-file", "", "read the token from `FILE` (PLANSTORE_TOKEN_FILE; else PLANSTORE_TOKEN has it)")
	flags.StringVar(&c.caFile, "ca-file", "", "also trust the authorities in `FILE` (PLANSTORE_CA_FILE)")
	flags.StringVar(&c.serviceAccount, "service-account", "", "mint a short-lived token for `NS/NAME` (PLANSTORE_SERVICE_ACCOUNT)")
	flags.StringVar(&c.cluster.kubeconfig, "kubeconfig", "", "the `FILE` to mint it with (default: as kubectl)")
	flags.StringVar(&c.cluster.context, "context", "", "the `NAME` of the kubeconfig's context (default: its current one)")
	flags.StringVar(&c.audience, "audience", "planstore", "the audience `NAME` of that token, or of GitHub Actions'")
	flags.SortFlags = false
	cmd.ValidArgsFunction = c.completeArgs(args)
	return c
}

func (c *connection) remote(cmd *cobra.Command) (*remote, error) {
	con := newConsole(cmd)
	api, err := c.open(cmd, client.Options{Waiting: con.waitingNotes()})
	return &remote{console: con, api: api, conn: c, asJSON: c.asJSON}, err
}

func (c *connection) open(cmd *cobra.Command, opts client.Options) (*client.Client, error) {
	var err error
	if c.server, err = serverURL(cmp.Or(c.server, os.Getenv("PLANSTORE_SERVER"), defaultServer)); err != nil {
		return nil, err
	}
	if err := c.chooseToken(cmd.Flags().Changed("audience")); err != nil {
		return nil, err
	}
	opts.Token = c.token
	opts.CAFile = cmp.Or(c.caFile, os.Getenv("PLANSTORE_CA_FILE"))
	opts.UserAgent = "planstore/" + cmd.Root().Version
	return client.New(c.server, opts)
}

// chooseToken sets token and ifRejected. What is named comes before what is found.
func (c *connection) chooseToken(audienceGiven bool) (err error) {
	if c.tokenFile == "" && c.serviceAccount == "" {
		c.tokenFile = os.Getenv("PLANSTORE_TOKEN_FILE")
		c.serviceAccount = os.Getenv("PLANSTORE_SERVICE_ACCOUNT")
	}
	inVariable := strings.TrimSpace(os.Getenv("PLANSTORE_TOKEN")) != ""
	gitHub, inGitHub := client.GitHubActionsToken(c.audience)
	switch {
	case c.tokenFile != "" && c.serviceAccount != "":
		return usagef("give --token-file or --service-account, not both")
	case c.serviceAccount != "":
		c.token, err = serviceAccountTokens(c.serviceAccount, c.cluster, c.audience)
		c.ifRejected = fmt.Sprintf("Check that the server runs in the kubeconfig's cluster and accepts --audience %s.", c.audience)
	case c.cluster != cluster{}:
		return usagef("--kubeconfig and --context are for minting a token: add --service-account NS/NAME")
	case inGitHub && c.tokenFile == "" && !inVariable:
		if c.audience == "" {
			return usagef("--audience is empty: name that of the server's grant, such as planstore")
		}
		c.token = gitHub
		c.ifRejected = fmt.Sprintf("The token came from GitHub Actions. Check that a grant of the server's has its issuer and the audience %q, or give --token-file FILE.", c.audience)
	case audienceGiven:
		return usagef("--audience is for minting a token: add --service-account NS/NAME, or name no token in a GitHub Actions job with id-token: write")
	case c.tokenFile != "":
		c.token = client.TokenFile(c.tokenFile)
		c.ifRejected = fmt.Sprintf("The token came from %s. With a kubeconfig, --service-account NS/NAME mints a fresh one.", c.tokenFile)
	case inVariable:
		c.token = client.TokenVariable("PLANSTORE_TOKEN")
		c.ifRejected = "The token came from PLANSTORE_TOKEN. Check that it has not expired, and that a grant of the server's has its issuer and audience."
	default:
		c.token = c.localToken
		c.ifRejected = "The local token was sent. For a server in a cluster, give --service-account NS/NAME or --token-file FILE."
	}
	return err
}

// localToken is an admin's token, so it never leaves this machine.
func (c *connection) localToken(ctx context.Context) (string, error) {
	ways := "give --token-file FILE or --service-account NS/NAME, or set PLANSTORE_TOKEN"
	if os.Getenv("GITHUB_ACTIONS") == "true" {
		ways += ", or give the job the permission id-token: write, which a fork's pull request cannot have"
	}
	if !isLoopback(c.server) {
		return "", usagef("no token for %s: %s", c.server, ways)
	}
	path, err := localtoken.Path()
	if err != nil {
		return "", fmt.Errorf("%w, or give --token-file FILE", err)
	}
	token, err := client.TokenFile(path)(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no token in %s: start 'planstore serve', or %s", path, ways)
	}
	return token, err
}

// serverURL completes an address as 'serve --listen' takes it. Only on this
// machine is it safe to guess that the token may travel in clear.
func serverURL(server string) (string, error) {
	server = strings.TrimSpace(server)
	if strings.Contains(server, "://") || strings.Contains(server, "@") {
		return server, nil
	}
	if strings.Count(server, ":") > 1 && !strings.HasPrefix(server, "[") {
		return "", usagef("server %q: put an IPv6 address in brackets, as in http://[::1]:8080", server)
	}
	if host, port, err := net.SplitHostPort(server); err == nil && host == "" {
		server = "127.0.0.1:" + port
	}
	if !isLoopback("http://" + server) {
		return "", usagef("server %q needs a scheme: https://%[1]s, or http://%[1]s to send the token in clear", server)
	}
	return "http://" + server, nil
}

func isLoopback(server string) bool {
	u, err := url.Parse(server)
	if err != nil {
		return false
	}
	addr, err := netip.ParseAddr(u.Hostname())
	return err == nil && addr.IsLoopback() || u.Hostname() == "localhost"
}

// advise adds the next step that only the command line can know.
func (c *connection) advise(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	problem, answered := errors.AsType[*client.Problem](err)
	var advice string
	switch {
	case untrusted:
		advice = "For a private authority give --ca-file FILE, and use a name that the certificate lists."
	case errors.Is(err, client.ErrUnavailable) && errors.Is(err, syscall.ECONNREFUSED) && c.server == defaultServer:
		advice = "Start 'planstore serve', or name another server with --server URL."
	case errors.Is(err, client.ErrUnavailable) && !answered:
		advice = "Check --server, and that the server is running."
	case errors.Is(err, client.ErrUnauthenticated):
		advice = c.ifRejected
	case answered && (strings.HasPrefix(problem.Detail, "unknown parameter") || strings.HasPrefix(problem.Detail, "invalid filter")):
		advice = "The server is older than this program: upgrade it, or do without that option."
	case errors.Is(err, client.ErrForbidden):
		advice = "'planstore whoami NS' shows what this token may do."
	default:
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
