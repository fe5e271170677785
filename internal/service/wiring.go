package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/spool"
)

// This file builds the parts that serve and doctor share.

const bookkeeping = "planstore/"

func (s *Settings) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.level}
	if s.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// openBucket stacks the wrappers on the driver. Metrics sit below the retries, so that they count each try.
func (s *Settings) openBucket(ctx context.Context, m *metrics.Metrics) (b blob.Bucket, closeBucket func(), err error) {
	removeMock := func() {}
	if s.mockStorage {
		dir, err := os.MkdirTemp("", "planstore-mock-")
		if err != nil {
			return nil, nil, fmt.Errorf("datastore.storage.mock needs a temporary directory: %w; set TMPDIR to a writable one", err)
		}
		s.location = directory(dir)
		removeMock = func() { os.RemoveAll(dir) }
	}
	driver, err := drivers()[s.location.scheme].open(ctx, s.location)
	if err != nil {
		removeMock()
		return nil, nil, fmt.Errorf("--storage %s: %w", s.location, err)
	}
	closeBucket = func() {
		if closer, ok := driver.(io.Closer); ok {
			closer.Close()
		}
		removeMock()
	}
	b = blob.WithPutQueue(blob.WithRetries(m.Bucket(driver), s.storeTimeout), s.storeTimeout/2)
	return blob.WithPrefix(b, s.location.prefix), closeBucket, nil
}

// openSpool returns one that needs no directory, and an error too, if it finds none that is writable.
func (s *Settings) openSpool() (*spool.Spool, error) {
	dirs := []string{cmp.Or(s.spoolDir, os.TempDir())}
	if s.spoolDir == "" && s.location.scheme == "file" {
		dirs = append(dirs, s.location.name) // a root file system may be read-only, or have no /tmp
	}
	var firstErr error
	for _, dir := range dirs {
		sp := spool.New(dir, int64(s.spoolLimit))
		err := sp.Check()
		if err == nil {
			return sp, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return spool.NewDiskless(int64(s.spoolMemory)), fmt.Errorf("--spool-dir: %w; mount a writable volume there", firstErr)
}

func (s *Settings) newCore(b blob.Bucket, sp *spool.Spool, log *slog.Logger) (*core.Core, error) {
	codec, err := envelope.New(s.envelope)
	if err != nil {
		return nil, err
	}
	return core.New(&object.Bucket{Blobs: b, Codec: codec, Spool: sp, RequireEncryption: s.requireEncryption}, core.Options{Log: log, LostAfter: s.lostAfter, Protect: s.protect}), nil
}

func (s *Settings) openCluster(m *metrics.Metrics, log *slog.Logger) (*auth.Cluster, error) {
	var config *rest.Config
	var err error
	if s.kubeconfig != "" {
		if config, err = clientcmd.BuildConfigFromFlags("", s.kubeconfig); err != nil {
			return nil, fmt.Errorf("--kubeconfig %s: %w; give a kubeconfig with a current context", s.kubeconfig, err)
		}
	} else if config, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("--auth kubernetes: this is not a pod; give --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("--auth kubernetes: %w; mount the pod's service account token, or use --auth local", err)
	}
	config.UserAgent = "planstore"
	cluster, err := auth.NewCluster(config, auth.ClusterOptions{Audiences: s.audiences, Grace: s.reviewGrace, Observer: m, Log: log})
	if err != nil {
		return nil, fmt.Errorf("--auth kubernetes: %w; check --kubeconfig", err)
	}
	return cluster, nil
}
