package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/localtoken"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/server"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// idleTimeout outlasts the 90 seconds of Go's clients, Burrito's among them.
	// A request sent on a connection that the server is closing would be lost.
	idleTimeout = 2 * time.Minute
	// Together these stay under the 4 MiB that net/http allows a connection.
	http2Streams = 31
	http2Window  = 128 << 10
	// gcPercent keeps a large heap, as under a flood, from doubling with garbage.
	// heapFloor spaces out the collections of a small one, which the SDKs' garbage
	// would otherwise set off every few dozen requests.
	gcPercent = 30
	heapFloor = 75 << 20
)

// ballast takes up heapFloor, and is never touched, so it is not resident. It comes in
// pieces because the runtime clears all of an allocation that begins on a page used before.
func ballast() (pieces [][]byte) {
	const piece = 1 << 20
	for range heapFloor / piece {
		pieces = append(pieces, make([]byte, piece))
	}
	return pieces
}

// Serve runs the server until ctx ends, and then drains it. It logs to stderr.
func Serve(ctx context.Context, s *Settings, version string, stderr io.Writer) error {
	defer runtime.KeepAlive(ballast())
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	log := s.logger(stderr)
	m := metrics.New(version)
	cfg := server.Config{
		Policy: s.policy, Metrics: m, Log: log, BurritoPassphrase: s.envelope.Passphrase, Pages: s.people.ui, PublicURL: s.people.publicURL,
		MaxArtifactSize: int64(s.maxArtifactSize), MaxRequests: s.maxRequests, MaxFollowers: s.maxFollowers, ClientTimeout: s.clientTimeout,
	}
	// The parts outlive ctx by as long as the drain takes.
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	var tlsConfig *tls.Config
	if s.tlsCert != "" {
		pair, err := loadKeyPair(s.tlsCert, s.tlsKey)
		if err != nil {
			return err
		}
		go pair.watch(lifetime, log)
		m.WatchCertificate(pair.expiry)
		tlsConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get, NextProtos: []string{"h2", "http/1.1", "http/1.0"}}
	}
	tokenPath, err := s.setUpAuth(&cfg)
	if err != nil {
		return err
	}

	bucket, closeBucket, err := s.openBucket(lifetime, m)
	if err != nil {
		return err
	}
	defer closeBucket()
	if s.mockStorage {
		log.Warn("datastore.storage.mock is set: everything stored is lost when the server stops", "directory", s.location.String())
	}
	if bucket, err = s.prepareBucket(ctx, bucket, log); err != nil {
		return fmt.Errorf("--storage %s: %w", s.location, err)
	}
	sp, err := s.openSpool()
	if err != nil && s.spoolDir != "" {
		return err
	} else if err != nil {
		log.Warn("no directory is writable, so uploads wait in memory, within --spool-memory", "limit", s.spoolMemory.String(), "error", err)
	}
	m.WatchSpool(sp)
	if cfg.Core, err = s.newCore(bucket, sp, log); err != nil {
		return err
	}

	if s.burritoConfig != "" {
		go catchUp(lifetime, cfg.Core.Maintenance, log)
	}

	var provider *auth.OIDC
	cfg.Authenticator, provider = s.withIssuers(cfg.Authenticator, log)
	api := server.New(cfg)
	handler, err := s.withPages(api, provider, log)
	if err != nil {
		return err
	}

	if l := s.layerMetrics; l.on {
		go l.watch(ctx, cfg.Core.Views, api.Limits(), m.WatchLayers(l.interval, l.limit, s.pagesURL()), log)
	}
	if s.metricsListen != "" {
		stopMetrics, err := s.serveMetrics(m, log)
		if err != nil {
			return err
		}
		defer stopMetrics()
	}
	listener, err := listen("listen", s.listen)
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String()
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
		url = "https://" + listener.Addr().String()
	}
	log.Info("listening", "url", url, "storage", s.location.String(), "format", s.envelope.Write.String(), "auth", s.auth, "version", version)
	if tokenPath != "" && s.logFormat == "text" {
		printLocalHelp(stderr, url, tokenPath)
	} else if tokenPath != "" {
		log.Info("send the local admin token as a bearer token", "token_file", tokenPath)
	}
	defer api.Wait()
	return s.serveUntil(ctx, handler, api.Drain, listener, log)
}

// setUpAuth returns the path of the local token, if that is what callers need.
func (s *Settings) setUpAuth(cfg *server.Config) (tokenPath string, err error) {
	if s.auth == "kubernetes" {
		cluster, err := s.openCluster(cfg.Metrics, cfg.Log)
		cfg.Authenticator = cluster
		cfg.Policy.RBAC = cluster
		return "", err
	}
	if len(s.admins)+len(s.tenants) > 0 {
		cfg.Log.Warn("admins and tenants have no effect with local authentication; run in a pod, or give --kubeconfig")
	}
	token, tokenPath, err := localtoken.Ensure()
	if err != nil {
		return "", fmt.Errorf("--auth local: %w", err)
	}
	cfg.Authenticator = auth.NewLocalToken(token)
	return tokenPath, nil
}

// prepareBucket makes sure that history can be written, so that a rollout with
// too few permissions stops here, and turns on the fallback for leading slashes
// if this bucket needs it.
func (s *Settings) prepareBucket(ctx context.Context, bucket blob.Bucket, log *slog.Logger) (blob.Bucket, error) {
	probe := maintenance.NewProbe(bucket)
	if err := probe.Put(ctx); errors.Is(err, blob.ErrFull) && s.location.scheme == "file" {
		// Reads still work, and only a running server can make room with gc.
		log.Warn("uploads will fail", "error", s.location.explain("put", bookkeeping, err))
		return bucket, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot write under %s: %w", bookkeeping, s.location.explain("put", bookkeeping, err))
	}
	defer func() {
		if err := probe.Delete(ctx); err != nil {
			log.Warn("cannot delete, so rm, gc and rewrite will fail", "error", s.location.explain("delete", "", err))
		}
	}()
	if err := cmp.Or(s.location.explain("get", bookkeeping, probe.Get(ctx)), s.location.explain("list", bookkeeping, probe.List(ctx))); err != nil {
		return nil, fmt.Errorf("cannot read under %s: %w", bookkeeping, err)
	}
	slashes, err := probe.Slashes(ctx)
	switch {
	case errors.Is(err, blob.ErrDenied):
		// A policy that names the two trees refuses the slashed ones, to Burrito as well.
		log.Warn("keys with a leading slash, if there are any, will not be read", "error", err)
	case err != nil:
		return nil, s.location.explain("list", "", err)
	case slashes.Present:
		log.Info("the bucket has keys with a leading slash; they are read in place, and `planstore rewrite` moves them")
		return maintenance.WithSlashedKeys(bucket), nil
	}
	return bucket, nil
}

func listen(setting, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w; choose another address", setting, err)
	}
	return listener, nil
}

func newHTTPServer(h http.Handler, headerTimeout time.Duration, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: h, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

func (s *Settings) serveMetrics(m *metrics.Metrics, log *slog.Logger) (stop func(), err error) {
	listener, err := listen("metrics-listen", s.metricsListen)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m.Handler())
	srv := newHTTPServer(mux, headerTimeout, log)
	srv.ReadTimeout = s.clientTimeout
	srv.WriteTimeout = s.clientTimeout
	go func() {
		if err := srv.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics are no longer served", "error", err)
		}
	}()
	log.Info("serving metrics", "metrics_url", "http://"+listener.Addr().String()+"/metrics")
	return func() { srv.Close() }, nil
}

func (s *Settings) serveUntil(ctx context.Context, handler http.Handler, drain func(), listener net.Listener, log *slog.Logger) error {
	srv := newHTTPServer(handler, min(headerTimeout, s.clientTimeout), log)
	srv.HTTP2 = &http.HTTP2Config{
		// Each stream has its full window whatever the others do, so an upload
		// that waits its turn cannot stall another on the same connection.
		MaxConcurrentStreams: http2Streams, MaxReceiveBufferPerStream: http2Window, MaxReceiveBufferPerConnection: http2Streams * http2Window,
		// A stream's own deadline cannot end it while the connection takes no bytes at all.
		WriteByteTimeout: s.clientTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}

	log.Info("draining", "delay", s.shutdownDelay.String(), "timeout", s.shutdownTimeout.String())
	drain()
	time.Sleep(s.shutdownDelay)
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.shutdownTimeout)
	defer cancel()
	if err := srv.Shutdown(deadline); err != nil {
		srv.Close()
		return fmt.Errorf("requests were still in flight after %s and were cut off; raise --shutdown-timeout to wait longer", s.shutdownTimeout)
	}
	log.Info("stopped")
	return nil
}

func printLocalHelp(w io.Writer, url, tokenPath string) {
	url = strings.NewReplacer("[::]", "127.0.0.1", "0.0.0.0", "127.0.0.1").Replace(url)
	server := ""
	if url != "http://127.0.0.1:8080" {
		server = " --server " + shellQuote(url)
	}
	fmt.Fprintf(w, "\nThe admin token is in %s. Try:\n\n  planstore ls%s\n  curl -H \"Authorization: Bearer $(cat %s)\" %s\n\n",
		tokenPath, server, shellQuote(tokenPath), shellQuote(url+"/v1/whoami"))
}

func shellQuote(s string) string {
	if !strings.ContainsAny(s, " \t\n'\"\\$`&;|<>()[]*?!#~") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
