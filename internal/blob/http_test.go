package blob_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/azure"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/blob/gcs"
	"github.com/planstore/planstore/internal/blob/s3"
	"github.com/planstore/planstore/internal/testenv/stores"
)

func TestRedact(t *testing.T) {
	const address = "https://user:SECRET@store.example/c/k?sv=1&sig=SECRET"
	for _, err := range []error{
		&url.Error{Op: "Put", URL: address, Err: context.Canceled},
		fmt.Errorf("GET %s\n-----\n%s: %w", address, strings.Repeat("é", 5000), context.Canceled),
	} {
		got := blob.Redact(err)
		if text := got.Error(); strings.Contains(text, "SECRET") || strings.Contains(text, "\n") || len(text) > 700 ||
			!strings.HasSuffix(text, "context canceled") || !errors.Is(got, context.Canceled) {
			t.Errorf("redacted to %q", text)
		}
	}
}

// driversOn returns the three drivers, pointed at handler.
func driversOn(t *testing.T, handler http.HandlerFunc) map[string]blob.Bucket {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	s, err1 := s3.Open(t.Context(), s3.Config{Bucket: "bucket", Endpoint: server.URL, PathStyle: true, AccessKey: "a", SecretKey: "b"})
	g, err2 := gcs.Open(t.Context(), gcs.Config{Bucket: "bucket", Emulator: server.URL})
	a, err3 := azure.Open(t.Context(), azure.Config{Container: "bucket", APIVersion: "2020-02-10",
		ConnectionString: "BlobEndpoint=" + server.URL + "/account;SharedAccessSignature=sig=SECRET"})
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	return map[string]blob.Bucket{"s3": s, "gcs": g, "azure": a}
}

// A login page or a wrong endpoint must not pass for a stored object or an empty bucket.
func TestAnswersFromSomethingElse(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"web page": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html><p>Log in</p></html>") },
		"empty":    func(http.ResponseWriter, *http.Request) {},
		"redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"hang-up":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		for driver, b := range driversOn(t, handler) {
			for _, op := range []string{"put", "get", "stat", "list"} {
				err := blobtest.EveryCall(b, folder, "object")[op](t.Context())
				if err == nil || errors.Is(err, blob.ErrNotFound) || strings.Contains(err.Error(), "SECRET") {
					t.Errorf("%s: %s %s = %v", name, driver, op, err)
				}
			}
		}
	}
}

func TestAzureAPIVersion(t *testing.T) {
	sent := make(chan []string, 1)
	b := driversOn(t, func(_ http.ResponseWriter, r *http.Request) { sent <- r.Header.Values("X-Ms-Version") })["azure"]
	_, _ = b.Stat(t.Context(), object)
	if got := <-sent; len(got) != 1 || got[0] != "2020-02-10" {
		t.Errorf("sent version %q", got)
	}
}

func TestDriversReadTheUsualVariables(t *testing.T) {
	for name, open := range map[string]func(*testing.T, *stores.Store, string) (blob.Bucket, error){
		stores.Ceph: func(t *testing.T, s *stores.Store, bucket string) (blob.Bucket, error) {
			t.Setenv("AWS_ENDPOINT_URL_S3", s.Endpoint)
			t.Setenv("AWS_USE_DUALSTACK_ENDPOINT", "true")
			t.Setenv("AWS_REGION", "")
			t.Setenv("AWS_DEFAULT_REGION", "")
			return s3.Open(t.Context(), s3.Config{Bucket: bucket})
		},
		stores.GCS: func(t *testing.T, _ *stores.Store, bucket string) (blob.Bucket, error) {
			return gcs.Open(t.Context(), gcs.Config{Bucket: bucket})
		},
		stores.Azurite: func(t *testing.T, _ *stores.Store, bucket string) (blob.Bucket, error) {
			return azure.Open(t.Context(), azure.Config{Container: bucket})
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := stores.Shared(t, name)
			fresh := store.NewBucket(t)
			fresh.Setenv(t)
			b, err := open(t, store, fresh.Name)
			if err != nil {
				t.Fatal(err)
			}
			put(t, b, object, []byte("data"))
			holds(t, fresh.Raw, object, []byte("data"))
		})
	}
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	s3Error := func(c s3.Config) error { _, err := s3.Open(t.Context(), c); return err }
	azureError := func(c azure.Config) error { _, err := azure.Open(t.Context(), c); return err }
	for setting, err := range map[string]error{
		"endpoint=":                       s3Error(s3.Config{Bucket: "b", Endpoint: "localhost:9000"}),
		"password":                        s3Error(s3.Config{Bucket: "b", Endpoint: "http://user:SECRET@localhost"}),
		"account=":                        azureError(azure.Config{Container: "c"}),
		"api-version":                     azureError(azure.Config{Container: "c", APIVersion: "latest"}),
		"AZURE_STORAGE_CONNECTION_STRING": azureError(azure.Config{Container: "c", ConnectionString: "SECRET"}),
		"not for account":                 azureError(azure.Config{Container: "c", Account: "one", ConnectionString: "AccountName=two;AccountKey=SECRET"}),
	} {
		if err == nil || !strings.Contains(err.Error(), setting) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want an error that names %s", err, setting)
		}
	}
}

func TestWrongCredentialsAreDenied(t *testing.T) {
	t.Parallel()
	store := stores.Shared(t, stores.MinIO)
	b, err := s3.Open(t.Context(), s3.Config{Bucket: store.NewBucket(t).Name, Endpoint: store.Endpoint, AccessKey: stores.AccessKey, SecretKey: "mistyped"})
	if err != nil {
		t.Fatal(err)
	}
	for op, call := range blobtest.EveryCall(b, folder, "object") {
		if err := call(t.Context()); !errors.Is(err, blob.ErrDenied) {
			t.Errorf("%s = %v, want ErrDenied", op, err)
		}
	}
}
