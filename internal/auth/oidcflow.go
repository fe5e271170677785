package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// A Flow is one browser's sign-in by the authorisation code flow. The browser
// keeps it while it is at the provider, so any replica can finish it.
type Flow struct {
	// State comes back in the provider's redirect, and Nonce in the ID token.
	State, Nonce string
	// Verifier is the secret of PKCE.
	Verifier    string
	RedirectURL string
}

// Begin starts a sign-in, and returns the provider's page to send the browser to.
func (o *OIDC) Begin(ctx context.Context, redirectURL string) (Flow, string, error) {
	flow := Flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), RedirectURL: redirectURL}
	client, err := o.client(ctx, flow)
	if err != nil {
		return Flow{}, "", err
	}
	return flow, client.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// Finish exchanges the code that the browser brought back for an ID token.
func (o *OIDC) Finish(ctx context.Context, flow Flow, code string) (string, error) {
	client, err := o.client(ctx, flow)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The error's own text has the whole answer, which might quote what was sent.
		if refusal.Response.StatusCode >= 500 {
			return "", o.issuer.unavailable(statusError(refusal.Response.StatusCode))
		}
		return "", fmt.Errorf("%w: the provider refused the sign-in (%.60q); try again, and if it lasts check --oidc-client-id and --oidc-client-secret-file",
			ErrUnauthenticated, refusal.ErrorCode)
	} else if err != nil {
		return "", o.issuer.unavailable(err)
	}
	token, _ := tokens.Extra("id_token").(string)
	idToken, err := o.issuer.verify(ctx, token)
	if err != nil {
		return "", err
	}
	if idToken.Nonce == "" || idToken.Nonce != flow.Nonce {
		return "", fmt.Errorf("%w: the ID token belongs to another sign-in; try again", ErrUnauthenticated)
	}
	return token, nil
}

func (o *OIDC) client(ctx context.Context, flow Flow) (*oauth2.Config, error) {
	provider, err := o.issuer.discover(ctx)
	if err != nil {
		return nil, err
	}
	// Dex and Okta give groups only for this scope, and Google refuses it.
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	if slices.Contains(provider.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return &oauth2.Config{
		ClientID: o.cfg.ClientID, ClientSecret: o.cfg.ClientSecret,
		Endpoint: provider.Endpoint(), RedirectURL: flow.RedirectURL, Scopes: scopes,
	}, nil
}
