package deploy_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestIngressSuitsNginx(t *testing.T) {
	const ingress = "ingress: {enabled: true, host: plans.example.com, className: public"
	for values, want := range map[string]map[string]string{
		ingress + "}": {"proxy-body-size": "0", "proxy-request-buffering": "off"},
		ingress + ", pagesOnly: true}\ntls: {secretName: tls}":                          {"backend-protocol": "HTTPS"},
		ingress + ", annotations: {nginx.ingress.kubernetes.io/proxy-body-size: 100m}}": {"proxy-body-size": "100m", "proxy-request-buffering": "off"},
	} {
		got := map[string]string{}
		for name, value := range render(t, values)["Ingress/planstore"].GetAnnotations() {
			got[strings.TrimPrefix(name, "nginx.ingress.kubernetes.io/")] = value
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", values, got, want)
		}
	}
}

func TestProductionExampleSuitsTraefik(t *testing.T) {
	const annotation = "traefik.ingress.kubernetes.io/service.serverstransport"
	all := render(t, "service: {annotations: {example.com/note: mine}}", "--values", production)
	want := map[string]string{annotation: "plans-planstore@kubernetescrd", "example.com/note": "mine"}
	if got := all["Service/planstore"].GetAnnotations(); !maps.Equal(got, want) {
		t.Errorf("the Service has %v, want %v", got, want)
	}
	transport := find[struct {
		Spec struct {
			ServerName     string
			RootCAsSecrets []string
		}
	}](t, all, "ServersTransport/planstore").Spec
	issued := find[certificate](t, all, "Certificate/planstore").Spec
	if !slices.Contains(issued.DNSNames, transport.ServerName) || !slices.Equal(transport.RootCAsSecrets, []string{issued.SecretName}) {
		t.Errorf("Traefik is told %+v of the certificate %+v", transport, issued)
	}

	// It needs Traefik's CRD, so an upgrade must not bring it unasked.
	unasked := render(t, "{ingress: {enabled: true, host: h, className: traefik}, tls: {secretName: tls}, service: null}")
	if unasked["ServersTransport/planstore"] != nil || len(unasked["Service/planstore"].GetAnnotations()) > 0 {
		t.Error("a ServersTransport appears unasked")
	}
	if _, err := template(t, "", "--values", production, "--set=tls.caKey=root.pem"); err == nil || !strings.Contains(err.Error(), "only from the key ca.crt") {
		t.Errorf("with an authority that Traefik cannot read: %v", err)
	}
}
