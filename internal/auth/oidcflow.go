package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// A SignIn is what a browser asks of the provider.
type SignIn struct {
	RedirectURL string
	// AsAnother has the provider ask who is there, even if it knows.
	AsAnother bool
	// WithoutGroups leaves out the scope groups, which the provider has refused.
	WithoutGroups bool
}

// A Flow is one browser's sign-in by the authorisation code flow. The browser
// keeps it while it is at the provider, so any replica can finish it.
type Flow struct {
	SignIn
	// State comes back in the provider's redirect, and Nonce in the ID token.
	State, Nonce string
	// Verifier is the secret of PKCE.
	Verifier string
	// TriesGroups is set if the scope groups is our own guess.
	TriesGroups bool
}

// Begin starts a sign-in, and returns the provider's page to send the browser to.
func (o *OIDC) Begin(ctx context.Context, in SignIn) (Flow, string, error) {
	p, err := o.issuer.discover(ctx)
	if err != nil {
		return Flow{}, "", err
	}
	if p.Endpoint().AuthURL == "" {
		return Flow{}, "", &refusal{kind: ErrUnavailable, told: fmt.Sprintf(
			"nobody can sign in at %s, which only issues tokens; name it in a grant, and give --oidc-issuer the provider that people use", o.cfg.Issuer)}
	}
	flow := Flow{SignIn: in, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	// Dex and Okta give groups only for this scope, and Google refuses it. Keycloak may offer it and then refuse it.
	flow.TriesGroups = len(o.cfg.Scopes) == 0 && !in.WithoutGroups && slices.Contains(p.Scopes, "groups")

	client := o.client(p, in.RedirectURL)
	client.Scopes = o.scopes(flow.TriesGroups)
	options := []oauth2.AuthCodeOption{oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)}
	if in.AsAnother {
		options = append(options, oauth2.SetAuthURLParam("prompt", o.promptForAnother(p)))
	}
	return flow, client.AuthCodeURL(flow.State, options...), nil
}

func (o *OIDC) scopes(withGroups bool) []string {
	scopes := []string{oidc.ScopeOpenID}
	switch {
	case slices.Contains(o.cfg.Scopes, oidc.ScopeOpenID):
		return o.cfg.Scopes
	case len(o.cfg.Scopes) > 0:
		return append(scopes, o.cfg.Scopes...)
	case withGroups:
		return append(scopes, "email", "profile", "groups")
	}
	return append(scopes, "email", "profile")
}

// promptForAnother prefers a choice of accounts, which many providers refuse. Google has no other.
func (o *OIDC) promptForAnother(p *provider) string {
	if slices.Contains(p.Prompts, "select_account") || o.cfg.Issuer == "https://accounts.google.com" {
		return "select_account"
	}
	return "login"
}

// Finish exchanges the code that the browser brought back for a session.
func (o *OIDC) Finish(ctx context.Context, flow Flow, code string) (Session, error) {
	p, err := o.issuer.discover(ctx)
	if err != nil {
		return Session{}, err
	}
	answer, err := o.askForTokens(ctx, func(ctx context.Context) (*oauth2.Token, error) {
		return o.client(p, flow.RedirectURL).Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	})
	if err != nil {
		return Session{}, err
	}
	if answer.id.nonce == "" || answer.id.nonce != flow.Nonce {
		return Session{}, unauthenticated("the ID token belongs to another sign-in; try again", "")
	}
	withAccess, err := o.needsAccessToken(ctx, answer)
	if err != nil {
		return Session{}, err
	}
	return o.sessionOf(answer, withAccess, time.Now().Add(workingDay)), nil
}

// providerTokens are an answer of the provider's token endpoint.
type providerTokens struct {
	*oauth2.Token
	idText string
	id     *Token
}

func (o *OIDC) askForTokens(ctx context.Context, ask func(context.Context) (*oauth2.Token, error)) (providerTokens, error) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	tokens, err := ask(ctx)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return providerTokens{}, o.explainRefusal(refused)
	} else if err != nil {
		return providerTokens{}, o.issuer.unavailable(err)
	}
	text, _ := tokens.Extra("id_token").(string)
	if text == "" {
		return providerTokens{}, unauthenticated("the provider sent no ID token; allow planstore's client the scope openid there", "")
	}
	id, err := o.issuer.verify(ctx, text)
	if err != nil {
		return providerTokens{}, err
	}
	if !o.isPerson(id) {
		return providerTokens{}, unauthenticated("the provider's ID token is for another client, or has the claims of a CI job; check planstore's client there", "")
	}
	return providerTokens{tokens, text, id}, nil
}

// explainRefusal leaves out the error's own text, which has the whole answer and might quote what was sent.
func (o *OIDC) explainRefusal(refused *oauth2.RetrieveError) error {
	status := refused.Response.StatusCode
	reason := fmt.Sprintf("the token endpoint answered %d, %.60q", status, refused.ErrorCode)
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return o.issuer.unavailable(statusError(status))
	case refused.ErrorCode == "invalid_grant":
		return unauthenticated("the provider says that this sign-in has lapsed, or was used already; try again", reason)
	}
	return unauthenticated("the provider does not accept planstore as its client; check --oidc-client-id and --oidc-client-secret-file", reason)
}

func (o *OIDC) client(p *provider, redirectURL string) *oauth2.Config {
	return &oauth2.Config{ClientID: o.cfg.ClientID, ClientSecret: o.cfg.ClientSecret, Endpoint: p.Endpoint(), RedirectURL: redirectURL}
}
