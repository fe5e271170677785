package gcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
)

// eachCredential runs test with each kind of credentials file. open returns a
// bucket whose token service is the handler, and whose store takes only the token "granted".
func eachCredential(t *testing.T, test func(t *testing.T, open func(tokenService http.HandlerFunc) *Bucket)) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	private := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	write := func(t *testing.T, content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for kind, fields := range map[string]map[string]any{
		"service_account": {"client_email": "planstore@example.com", "private_key": private},
		"external_account": {
			"audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
			"credential_source": map[string]string{"file": write(t, []byte("a pod's token"))},
		},
	} {
		t.Run(kind, func(t *testing.T) {
			test(t, func(tokenService http.HandlerFunc) *Bucket {
				mux := http.NewServeMux()
				mux.Handle("/token", tokenService)
				mux.HandleFunc("/storage/", func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Authorization") != "Bearer granted" || r.Header.Get("X-Goog-User-Project") != "payer" {
						w.WriteHeader(http.StatusUnauthorized)
					}
					fmt.Fprint(w, `{"kind":"storage#objects"}`)
				})
				server := httptest.NewServer(mux)
				t.Cleanup(server.Close)
				fields["type"] = kind
				fields["token_uri"] = server.URL + "/token"
				fields["token_url"] = server.URL + "/token"
				file, _ := json.Marshal(fields)
				t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", write(t, file))
				t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
				t.Setenv("STORAGE_EMULATOR_HOST", "")
				b, err := openAt(t.Context(), "bucket", site{endpoint: server.URL})
				if err != nil {
					t.Fatal(err)
				}
				return b
			})
		})
	}
}

func grant(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
}

func list(t *testing.T, b blob.Bucket, timeout time.Duration) error {
	_, err := blob.WithRetries(b, timeout).List(t.Context(), blob.Query{})
	return err
}

func TestRevokedCredentialsAreDeniedAtOnce(t *testing.T) {
	eachCredential(t, func(t *testing.T, open func(http.HandlerFunc) *Bucket) {
		var asked atomic.Int64
		b := open(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			http.Error(w, `{"error":"invalid_grant","error_description":"SECRET"}`, http.StatusBadRequest)
		})
		for name, call := range blobtest.EveryCall(blob.WithRetries(b, time.Minute), blob.Prefix{}, "object") {
			asked.Store(0)
			if err := call(t.Context()); !errors.Is(err, blob.ErrDenied) || asked.Load() != 1 || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("%s = %v after %d requests for a token, want ErrDenied after one", name, err, asked.Load())
			}
		}
	})
	if err := tokenError(&metadata.Error{Code: http.StatusForbidden}, 0); !errors.Is(err, blob.ErrDenied) {
		t.Errorf("a refusal by the metadata server is %v", err)
	}
}

func TestFailingTokenServiceIsRetried(t *testing.T) {
	eachCredential(t, func(t *testing.T, open func(http.HandlerFunc) *Bucket) {
		var asked atomic.Int64
		b := open(func(w http.ResponseWriter, _ *http.Request) {
			if asked.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			grant(w)
		})
		if err := errors.Join(list(t, b, time.Minute), list(t, b, time.Minute)); err != nil || asked.Load() != 2 {
			t.Errorf("got %v after %d requests for a token, want success after two", err, asked.Load())
		}
	})
}

func TestStalledTokenServiceHangsNoCall(t *testing.T) {
	eachCredential(t, func(t *testing.T, open func(http.HandlerFunc) *Bucket) {
		stalled, resume := make(chan struct{}), make(chan struct{})
		reached := sync.OnceFunc(func() { close(stalled) })
		b := open(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			reached()
			<-resume
			grant(w)
		})
		// A patient call holds the library's lock while a hasty one comes and goes.
		patient := make(chan error, 1)
		go func() {
			_, err := b.List(t.Context(), blob.Query{})
			patient <- err
		}()
		<-stalled
		if err := list(t, b, 100*time.Millisecond); !errors.Is(err, blob.ErrUnavailable) {
			t.Errorf("the hasty call got %v, want ErrUnavailable", err)
		}
		close(resume)
		if err := <-patient; err != nil {
			t.Errorf("the hasty call outlasted the patient one, which got %v", err)
		}
	})
}
