package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

// reloadEvery is how often the files are read. Reading them, rather than
// watching them, also follows the symlink that Kubernetes swaps.
const reloadEvery = 2 * time.Second

// A keyPair is a certificate that follows its files.
type keyPair struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

func loadKeyPair(certFile, keyFile string) (*keyPair, error) {
	p := &keyPair{certFile: certFile, keyFile: keyFile}
	_, err := p.reload()
	return p, err
}

// reload reads the files, and keeps the certificate in use if they are no good.
func (p *keyPair) reload() (changed bool, err error) {
	cert, err := p.read()
	old := p.current.Load()
	if err == nil && old != nil && time.Now().After(cert.Leaf.NotAfter) && old.Leaf.NotAfter.After(cert.Leaf.NotAfter) {
		err = fmt.Errorf("the certificate expired on %s", cert.Leaf.NotAfter.Format(time.DateOnly))
	}
	if err != nil {
		return false, fmt.Errorf("--tls-cert %s and --tls-key %s: %w; give a valid PEM certificate and its key", p.certFile, p.keyFile, err)
	}
	p.current.Store(&cert)
	return old == nil || !slices.EqualFunc(old.Certificate, cert.Certificate, bytes.Equal), nil
}

func (p *keyPair) read() (tls.Certificate, error) {
	cert, certErr := readText(p.certFile)
	key, keyErr := readText(p.keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func (p *keyPair) watch(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(reloadEvery)
	defer ticker.Stop()
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		changed, err := p.reload()
		switch {
		case err == nil:
			reported = ""
			if changed {
				log.Info("reloaded the TLS certificate", "expires", p.expiry())
			}
		case err.Error() != reported:
			reported = err.Error()
			log.Error("keeping the old TLS certificate", "error", err)
		}
	}
}

func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.current.Load(), nil }

func (p *keyPair) expiry() time.Time { return p.current.Load().Leaf.NotAfter }
