package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/option"

	"github.com/planstore/planstore/internal/blob"
)

// Config says where the bucket is. Credentials are the application default ones.
type Config struct {
	Bucket string
	// Emulator is the URL of an emulator, which gets no credentials. It falls
	// back to STORAGE_EMULATOR_HOST.
	Emulator string
}

// A Bucket is a Cloud Storage bucket.
type Bucket struct {
	client *storage.Client
	bucket *storage.BucketHandle
	http   *http.Client
}

// A site is where the store answers.
type site struct {
	endpoint, universe string
	emulated           bool
}

func (c Config) site() site {
	emulator := cmp.Or(c.Emulator, os.Getenv("STORAGE_EMULATOR_HOST"))
	if emulator == "" {
		universe := os.Getenv("GOOGLE_CLOUD_UNIVERSE_DOMAIN")
		return site{endpoint: "https://storage." + cmp.Or(universe, "googleapis.com"), universe: universe}
	}
	if !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	return site{endpoint: strings.TrimSuffix(emulator, "/"), emulated: true}
}

// Open returns the bucket that c names, without calling the store.
func Open(ctx context.Context, c Config) (*Bucket, error) {
	if c.Bucket == "" {
		return nil, errors.New("the GCS bucket has no name; write gs://BUCKET")
	}
	return openAt(ctx, c.Bucket, c.site())
}

func openAt(ctx context.Context, name string, at site) (*Bucket, error) {
	base := blob.NewHTTPClient(nil)
	transport := base.Transport
	if !at.emulated {
		var err error
		transport, err = withDefaultCredentials(ctx, transport, at.universe)
		if err != nil {
			return nil, err
		}
	}
	guarded := &http.Client{Transport: guard{transport}, CheckRedirect: base.CheckRedirect}
	// Without WithoutAuthentication the SDK looks for credentials of its own, which it never uses.
	client, err := storage.NewClient(ctx, option.WithHTTPClient(guarded), option.WithoutAuthentication(), option.WithEndpoint(at.endpoint+"/storage/v1/"))
	if err != nil {
		return nil, fmt.Errorf("setting up the GCS client: %w; check STORAGE_EMULATOR_HOST and GOOGLE_CLOUD_UNIVERSE_DOMAIN", blob.Redact(err))
	}
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	return &Bucket{client: client, bucket: client.Bucket(name), http: base}, nil
}

// Close releases the client and its idle connections.
func (b *Bucket) Close() error {
	b.http.CloseIdleConnections()
	return b.client.Close()
}
