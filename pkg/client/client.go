// Package client talks to a planstore server over its REST API. It needs only
// the standard library.
//
// A layer is a Terraform root module in a Kubernetes namespace. Each plan or
// apply of it is a run, each try of a run is an attempt, and an attempt holds
// up to five artifacts. A [Ref] names an attempt.
//
// Calls have no time limit but their context's. Those that are safe to repeat
// are retried while the server is unreachable or unavailable, and wait for as
// long as it is importing a layer's history. Test errors with [errors.Is]
// against [ErrNotFound] and its siblings; one that the server sent is a
// [*Problem].
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Options configure a Client. Only Token is required.
type Options struct {
	// Token supplies the bearer token: see [TokenFile] and [StaticToken].
	Token TokenSource
	// CAFile names a PEM file of authorities to trust besides the system's.
	CAFile string
	// Transport replaces the default one. It excludes CAFile.
	Transport http.RoundTripper
	// MaxTries is how often a request is sent at most. Zero means 5, and 1
	// turns retries off.
	MaxTries int
	// UserAgent replaces the default User-Agent header.
	UserAgent string
	// Waiting is told the reason each time that a call pauses in a wait which
	// only its context bounds: for an import, for an attempt to begin, or for a
	// server that went away from [Client.Wait] or a followed log. It may be
	// called from several goroutines.
	Waiting func(reason error)
}

// A Client calls one server. It is safe for concurrent use.
type Client struct {
	base      string // without a trailing slash
	token     TokenSource
	transport http.RoundTripper // used directly, so no redirect is ever followed
	maxTries  int
	userAgent string
	waiting   func(error)
}

// New returns a client for the server at a URL such as
// "https://planstore.example.com" or "http://[::1]:8080". It sends no request.
func New(server string, opts Options) (*Client, error) {
	base, err := parseServer(server)
	if err != nil {
		return nil, err
	}
	switch {
	case opts.Token == nil:
		return nil, errors.New("no token: set Options.Token to a TokenFile or a StaticToken")
	case opts.MaxTries < 0:
		return nil, errors.New("negative Options.MaxTries: use 1 to turn retries off")
	case opts.Transport != nil && opts.CAFile != "":
		return nil, errors.New("both Options.Transport and Options.CAFile are set: give the authorities to the transport")
	case opts.Transport == nil:
		opts.Transport, err = newTransport(opts.CAFile)
		if err != nil {
			return nil, err
		}
	}
	if opts.Waiting == nil {
		opts.Waiting = func(error) {}
	}
	return &Client{
		waiting:   opts.Waiting,
		base:      base,
		token:     opts.Token,
		transport: opts.Transport,
		maxTries:  cmp.Or(opts.MaxTries, 5),
		userAgent: cmp.Or(opts.UserAgent, "planstore-go"),
	}, nil
}

func parseServer(server string) (string, error) {
	// Checked first, so that no message below repeats a password.
	if strings.ContainsAny(server, "@?#") {
		return "", invalidf("the server's URL takes no user, query or fragment")
	}
	_, rest, _ := strings.Cut(server, "://")
	if host, _, _ := strings.Cut(rest, "/"); strings.Count(host, ":") > 1 && !strings.HasPrefix(host, "[") {
		return "", invalidf("server %q: put an IPv6 address in brackets, as in http://[::1]:8080", server)
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", invalidf("server %q: want a URL such as https://planstore.example.com or http://[::1]:8080", server)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func newTransport(caFile string) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := readText(caFile, 4<<20)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA file: %w", err)
		}
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate: it needs a -----BEGIN CERTIFICATE----- block", caFile)
		}
	}
	// A followed log may be silent for long, so only probes can tell that its
	// replica has vanished.
	probes := net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second, KeepAliveConfig: probes}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: 5 * time.Second,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       50 * time.Second,
		// Calls share one HTTP/2 connection, so a retry would meet the same dead peer.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}, nil
}
