package service

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPeopleSettings(t *testing.T) {
	secretFile := func(content string) string {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--oidc-client-secret-file=" + path
	}
	issuer, client := "--oidc-issuer=https://id.example.com/realm/", "--oidc-client-id=planstore"

	got := mustLoad(t, issuer, client, secretFile("\ufeffs3cret\r\n"), "--public-url=HTTPS://Plans.Example.com:443/").people
	if got.publicURL != "https://plans.example.com" || got.oidc.ClientSecret != "s3cret" || got.oidc.Issuer != "https://id.example.com/realm/" || !got.ui {
		t.Errorf("got %+v", got)
	}
	mustLoad(t, "--oidc-issuer=http://127.0.0.1:5556", client)

	for _, address := range []string{"plans.example.com", "https://plans.example.com/ui", "https://a:b@plans.example.com", "ftp://plans.example.com", "https://plans.example.com?"} {
		refused(t, "--public-url", "--public-url="+address)
	}
	for _, scopes := range []string{"--oidc-scopes=email, offline_access", "PLANSTORE_OIDC_SCOPES=email offline_access", file(t, "config", "oidc-scopes: [email, offline_access]")} {
		equal(t, scopes, strings.Join(mustLoad(t, issuer, client, scopes).people.oidc.Scopes, "|"), "email|offline_access")
	}
	refused(t, "go together", "--oidc-scopes=email")
	refused(t, "go together", issuer)
	refused(t, "go together", client)
	refused(t, "go together", secretFile("s3cret"))
	refused(t, "https URL", "--oidc-issuer=http://id.example.com", client)
	refused(t, "it is empty", issuer, client, secretFile("\n"))
	refused(t, "readable file", issuer, client, "--oidc-client-secret-file="+filepath.Join(t.TempDir(), "absent"))
	refused(t, "--oidc-username-claim", issuer, client, "--oidc-username-claim=")
}
