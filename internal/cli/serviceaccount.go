package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planstore/planstore/pkg/client"
)

// mintedLifetime is the shortest that Kubernetes grants.
const mintedLifetime = 10 * time.Minute

var serviceAccountName = regexp.MustCompile(`^([a-z0-9][a-z0-9-]{0,62})/([a-z0-9][a-z0-9.-]{0,252})$`)

// serviceAccountTokens mints tokens as 'kubectl create token' does. A person's
// own token will not do, since it is meant for the API server's audience.
func serviceAccountTokens(account, kubeconfig, audience string) (client.TokenSource, error) {
	parts := serviceAccountName.FindStringSubmatch(account)
	if parts == nil {
		return nil, usagef("--service-account %q: want NS/NAME, in lower case", account)
	}
	if audience == "" {
		// Kubernetes would mint a token that is good for its own API.
		return nil, usagef("--audience is empty: name one that the server accepts, such as planstore")
	}
	var (
		mu      sync.Mutex
		token   string
		renewAt time.Time
	)
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(renewAt) {
			return token, nil
		}
		var err error
		if token, err = mintToken(ctx, kubeconfig, parts[1], parts[2], audience); err != nil {
			return "", fmt.Errorf("cannot mint a token for %s: %w", account, err)
		}
		renewAt = time.Now().Add(mintedLifetime / 2)
		return token, nil
	}, nil
}

func mintToken(ctx context.Context, kubeconfig, namespace, name, audience string) (string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return "", fmt.Errorf("no kubeconfig names a cluster; give --kubeconfig FILE or set %s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return "", fmt.Errorf("%w; check --kubeconfig", err)
	}
	config.Timeout = 30 * time.Second
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", fmt.Errorf("%w; check the kubeconfig's server", err)
	}
	kube, err := rest.HTTPClientFor(config)
	if err != nil {
		return "", fmt.Errorf("%w; check the kubeconfig's credentials", err)
	}

	body, err := json.Marshal(map[string]any{
		"apiVersion": "authentication.k8s.io/v1",
		"kind":       "TokenRequest",
		"spec":       map[string]any{"audiences": []string{audience}, "expirationSeconds": mintedLifetime.Seconds()},
	})
	if err != nil {
		return "", err
	}
	endpoint := server.JoinPath("api/v1/namespaces", namespace, "serviceaccounts", name, "token")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := kube.Do(req)
	if err != nil {
		return "", fmt.Errorf("%w; check that kubectl reaches the cluster", err)
	}
	defer resp.Body.Close()
	return readMintedToken(resp)
}

func readMintedToken(resp *http.Response) (string, error) {
	answer := json.NewDecoder(io.LimitReader(resp.Body, 1<<20))
	if resp.StatusCode/100 == 2 {
		var granted struct{ Status struct{ Token string } }
		if err := answer.Decode(&granted); err != nil {
			return "", fmt.Errorf("cannot read the answer: %w; check the kubeconfig's server", err)
		}
		return granted.Status.Token, nil
	}
	var refused struct{ Message string }
	_ = answer.Decode(&refused) // without a message, the status must do
	advice := "try again"
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		advice = "log in to the cluster again"
	case http.StatusForbidden:
		advice = "ask for the verb create on serviceaccounts/token"
	case http.StatusNotFound:
		advice = "check the name and the kubeconfig's current context"
	}
	return "", fmt.Errorf("%s; %s", cmp.Or(refused.Message, resp.Status), advice)
}
