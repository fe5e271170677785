// Package service reads the server's settings and wires it together. It is the
// only package that picks a driver.
package service

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/units"
)

// maxArtifactSize leaves room for encryption within Azure's 5,000 MiB for one request.
const maxArtifactSize = 4 << 30

// Settings are what serve and doctor are given.
type Settings struct {
	flags *pflag.FlagSet

	config, burritoConfig string

	listen, metricsListen string
	tlsCert, tlsKey       string

	storage           string
	compress          bool
	keyFile           string
	decryptOnly       bool
	requireEncryption bool

	auth, kubeconfig                   string
	admins, tenants, shared, audiences []string
	reviewGrace                        time.Duration

	maxArtifactSize, spoolLimit    size
	spoolMemory                    size
	spoolDir                       string
	maxRequests, maxFollowers      int
	lostAfter                      time.Duration
	clientTimeout, storeTimeout    time.Duration
	shutdownDelay, shutdownTimeout time.Duration

	logFormat, logLevel string

	people       peopleSettings
	layerMetrics layerMetricsSettings

	// Only the --config file has these.
	grants  []auth.Grant
	protect approval.Rules

	// Load works these out.
	location    location
	policy      auth.Policy
	envelope    envelope.Config
	level       slog.Level
	mockStorage bool
}

// NewSettings adds serve's flags to flags. Call Load once they are parsed.
func NewSettings(flags *pflag.FlagSet) *Settings {
	s := &Settings{flags: pflag.NewFlagSet("", pflag.ContinueOnError), maxArtifactSize: server.DefaultMaxArtifactSize, spoolLimit: 8 << 30, spoolMemory: 256 << 20}
	f := s.flags
	f.SortFlags, flags.SortFlags = false, false
	f.StringVar(&s.config, "config", "", "YAML `FILE` with these flags as its keys, and grants")
	f.StringVar(&s.burritoConfig, "burrito-config", "", "Burrito's config.yaml `FILE`, to take the place of its datastore")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`ADDRESS` to serve on; :8080 is every IPv4 and IPv6 address")
	f.StringVar(&s.metricsListen, "metrics-listen", "", "`ADDRESS` to serve Prometheus /metrics on")
	s.layerMetrics.addFlags(f)
	f.StringVar(&s.tlsCert, "tls-cert", "", "PEM certificate `FILE`, reloaded when it changes")
	f.StringVar(&s.tlsKey, "tls-key", "", "PEM private key `FILE`")

	f.StringVar(&s.storage, "storage", "./planstore-data", "a directory, or a `URL`: s3://BUCKET, gs://BUCKET, azblob://CONTAINER")
	f.BoolVar(&s.compress, "compress", false, "compress new objects with zstd")
	f.StringVar(&s.keyFile, "encryption-key-file", "", "`FILE` of age identities: the first encrypts, all decrypt")
	f.BoolVar(&s.decryptOnly, "decrypt-only", false, "read with those identities, but write as if there were none")
	f.BoolVar(&s.requireEncryption, "require-encryption", false, "refuse to serve an object that is stored in clear")

	f.StringVar(&s.auth, "auth", "auto", "`MODE`: kubernetes, local, or auto (kubernetes in a pod or with --kubeconfig)")
	f.StringVar(&s.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` for reviews from outside the cluster")
	f.StringSliceVar(&s.admins, "admin", nil, "service account `NS/NAME` that may do everything (repeats)")
	f.StringSliceVar(&s.tenants, "tenant", nil, "service account `NS/NAME`, or */NAME, that may read and upload in its own namespace (repeats)")
	f.StringSliceVar(&s.shared, "shared-repositories", nil, "namespace `NS`, or *, whose git bundles every tenant may read (repeats)")
	f.StringSliceVar(&s.audiences, "audience", []string{"planstore", "burrito"}, "token `AUDIENCE` to accept (repeats)")
	f.DurationVar(&s.reviewGrace, "review-grace", 5*time.Minute, "time the API server's last answer holds while it gives no other; 0s turns that off")
	s.people.addFlags(f)

	f.Var(&s.maxArtifactSize, "max-artifact-size", "largest upload, at most 4GiB")
	f.StringVar(&s.spoolDir, "spool-dir", "", "`DIRECTORY` for uploads in transit (default: the system's temporary one)")
	f.Var(&s.spoolLimit, "spool-limit", "most that uploads in transit may take there")
	f.Var(&s.spoolMemory, "spool-memory", "most that they may take in memory instead, where no directory is writable")
	f.IntVar(&s.maxRequests, "max-requests", server.DefaultMaxRequests, "most requests in flight")
	f.IntVar(&s.maxFollowers, "max-followers", server.DefaultMaxFollowers, "most readers who follow a live log, besides those")
	f.DurationVar(&s.lostAfter, "lost-after", core.DefaultLostAfter, "time a running attempt may be silent before it reads as lost")
	f.DurationVar(&s.clientTimeout, "client-timeout", server.DefaultClientTimeout, "time a caller may take over each 32 KiB")
	f.DurationVar(&s.storeTimeout, "store-timeout", 20*time.Second, "time a store call may go without progress, retries included")
	f.DurationVar(&s.shutdownDelay, "shutdown-delay", 0, "time to keep accepting requests after SIGTERM (default 5s in a pod)")
	f.DurationVar(&s.shutdownTimeout, "shutdown-timeout", 5*time.Minute, "time then given to requests in flight")
	f.StringVar(&s.logFormat, "log-format", "text", "`FORMAT`: text or json")
	f.StringVar(&s.logLevel, "log-level", "info", "`LEVEL`: debug, info, warn or error; audit lines are always written")
	flags.AddFlagSet(f)
	return s
}

// Load fills in what the flags left unset, from variables, then --config, then
// Burrito's settings, and checks the result. An error names the setting.
func (s *Settings) Load() error {
	if err := s.loadEnvironment(); err != nil {
		return err
	}
	if s.config != "" {
		if err := s.loadFile(); err != nil {
			return fmt.Errorf("--config %s: %w", s.config, err)
		}
	}
	s.envelope.Passphrase = os.Getenv(envelope.PassphraseVariable)
	writeBurrito := s.envelope.Passphrase != ""
	if s.burritoConfig != "" {
		var err error
		if writeBurrito, err = s.loadBurrito(); err != nil {
			return fmt.Errorf("--burrito-config %s: %w", s.burritoConfig, err)
		}
	}
	if !s.isSet("shutdown-delay") && inPod() {
		s.shutdownDelay = 5 * time.Second // the Service goes on sending to a pod for a moment after SIGTERM
	}
	for _, check := range []func() error{s.checkNetwork, s.checkLayerMetrics, s.checkLimits, s.checkAuth, s.people.check, s.checkStorage} {
		if err := check(); err != nil {
			return err
		}
	}
	return s.checkFormats(writeBurrito)
}

func (s *Settings) isSet(name string) bool { return s.flags.Lookup(name).Changed }

func inPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

func checkAddress(setting, address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%s: %.80q is not an address; write one like 127.0.0.1:8080, [::1]:8080 or :8080", setting, address)
	}
	return nil
}

func (s *Settings) checkNetwork() error {
	if err := checkAddress("--listen", s.listen); err != nil {
		return err
	}
	if (s.tlsCert == "") != (s.tlsKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both or neither")
	}
	if s.metricsListen != "" {
		return checkAddress("--metrics-listen", s.metricsListen)
	}
	return nil
}

func (s *Settings) checkLimits() error {
	switch {
	case s.maxArtifactSize > maxArtifactSize:
		return errors.New("--max-artifact-size: an object goes to the store in one request; set at most 4GiB")
	case s.maxRequests < 1:
		return errors.New("--max-requests: set at least 1")
	case s.maxFollowers < 1:
		return errors.New("--max-followers: set at least 1")
	case s.lostAfter <= 0:
		return errors.New("--lost-after: set a duration above zero, and well above the 20s between a runner's signs of life")
	case s.clientTimeout <= 0:
		return errors.New("--client-timeout: set a duration above zero")
	case s.storeTimeout <= 0:
		return errors.New("--store-timeout: set a duration above zero")
	case s.reviewGrace < 0:
		return errors.New("--review-grace: set a duration of zero or more")
	case s.shutdownDelay < 0 || s.shutdownTimeout < 0:
		return errors.New("--shutdown-delay and --shutdown-timeout: set durations of zero or more")
	case s.logFormat != "text" && s.logFormat != "json":
		return fmt.Errorf("--log-format: %.40q is unknown; use text or json", s.logFormat)
	case s.level.UnmarshalText([]byte(s.logLevel)) != nil:
		return fmt.Errorf("--log-level: %.40q is unknown; use debug, info, warn or error", s.logLevel)
	}
	return nil
}

func (s *Settings) checkAuth() error {
	switch s.auth {
	case "auto":
		s.auth = "local"
		if inPod() || s.kubeconfig != "" {
			s.auth = "kubernetes"
		}
	case "local", "kubernetes":
	default:
		return fmt.Errorf("--auth: %.40q is unknown; use kubernetes, local or auto (there is no mode without authentication)", s.auth)
	}
	for _, text := range s.admins {
		account, err := auth.ParseAccount(strings.TrimSpace(text))
		if err == nil && account.Namespace == auth.Any {
			err = fmt.Errorf("%q would let whoever owns any namespace make an admin; name the namespace", text)
		}
		if err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		s.policy.Admins = append(s.policy.Admins, account)
	}
	for _, text := range s.tenants {
		account, err := auth.ParseAccount(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("--tenant: %w", err)
		}
		s.policy.Tenants = append(s.policy.Tenants, account)
	}
	for _, namespace := range s.shared {
		namespace = strings.TrimSpace(namespace)
		if _, err := artifact.ParseNamespace(namespace); err != nil && namespace != auth.Any {
			return fmt.Errorf("--shared-repositories: %w", err)
		}
		s.policy.SharedRepositories = append(s.policy.SharedRepositories, namespace)
	}
	for i, audience := range s.audiences {
		s.audiences[i] = strings.TrimSpace(audience)
	}
	if len(s.audiences) == 0 || slices.Contains(s.audiences, "") {
		return errors.New("--audience: it is empty; give at least one, such as planstore")
	}
	return nil
}

func (s *Settings) checkStorage() (err error) {
	if s.mockStorage {
		return nil
	}
	if s.location, err = parseLocation(s.storage); err != nil {
		return fmt.Errorf("--storage: %w", err)
	}
	return nil
}

func (s *Settings) checkFormats(writeBurrito bool) error {
	cfg := &s.envelope
	cfg.MaxSize = int64(s.maxArtifactSize)
	cfg.Write.Compressed = s.compress
	if s.keyFile != "" {
		text, err := readText(s.keyFile)
		if err == nil {
			cfg.Keys, err = envelope.ParseKeys(string(text))
		}
		if err != nil {
			return fmt.Errorf("--encryption-key-file %s: %w", s.keyFile, err)
		}
	}
	switch {
	case s.decryptOnly && s.keyFile == "":
		return errors.New("--decrypt-only: it applies to --encryption-key-file; give that too")
	case s.keyFile != "" && !s.decryptOnly:
		cfg.Write.Cipher = envelope.Age
	case writeBurrito && cfg.Passphrase == "":
		return errors.New("--burrito-config: datastore.storage.encryption.enabled is true and there is no passphrase; set " + envelope.PassphraseVariable)
	case writeBurrito:
		cfg.Write.Cipher = envelope.Burrito
	case s.requireEncryption && s.decryptOnly:
		return errors.New("--require-encryption: with --decrypt-only, new objects would be stored in clear and then refused; drop one of the two")
	case s.requireEncryption:
		return errors.New("--require-encryption: new objects would be stored in clear and then refused; set --encryption-key-file")
	}
	return nil
}

// size is a flag that takes "2GiB".
type size int64

func (s *size) Type() string { return "SIZE" }

func (s *size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(units.FormatSize(int64(*s)))
}

func (s *size) Set(text string) error {
	n, err := units.ParseSize(text)
	*s = size(n)
	return err
}
