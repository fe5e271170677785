// An OpenID provider for the browser tests: oidc-provider, with a form that
// signs in whoever names one of the accounts. Its argument is a JSON file with
// {module, issuer, key, clients, accounts, tokens}. For an account, tokens may
// have {id, access}, their lifetimes in seconds, and {refresh: true}.
//
// As the specification says and Okta does, ID tokens have no email and no groups.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const { module, issuer, key, clients, accounts, tokens } = JSON.parse(readFileSync(process.argv[2]));
const { default: Provider } = await import(module);

const provider = new Provider(issuer, {
  clients,
  jwks: { keys: [key] },
  cookies: { keys: [clients[0].client_secret] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
  scopes: ["openid", "offline_access"],
  ttl: {
    IdToken: (ctx) => tokens[ctx.oidc.account.accountId]?.id ?? 3600,
    AccessToken: (_, token) => tokens[token.accountId]?.access ?? 3600,
  },
  issueRefreshToken: (_, __, code) => tokens[code.accountId]?.refresh === true,
  // As at GitLab, each refresh token is good once. Using one twice revokes them all.
  rotateRefreshToken: true,
  clockTolerance: 0,
  features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  renderError: (ctx, out) => (ctx.body = out),
});

async function interact(req, res) {
  const { params } = await provider.interactionDetails(req, res);
  if (req.method === "GET") {
    res.setHeader("Content-Type", "text/html");
    return res.end(`<form method="post"><input id="account" name="account"><button id="allow">Sign in</button></form>`);
  }
  const accountId = new URLSearchParams(await text(req)).get("account");
  if (!accounts[accountId]) return provider.interactionFinished(req, res, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(req, res, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const { hostname, port } = new URL(issuer);
const callback = provider.callback();
createServer((req, res) => (req.url.startsWith("/interaction/") ? interact(req, res) : callback(req, res))).listen(port, hostname);
