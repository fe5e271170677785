package server_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/server"
	"github.com/planstore/planstore/internal/server/servertest"
	"github.com/planstore/planstore/internal/testenv"
)

func init() {
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", func(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (any, error) {
		var events []any
		for lines := json.NewDecoder(body); lines.More(); {
			var event any
			if err := lines.Decode(&event); err != nil {
				return nil, err
			}
			events = append(events, event)
		}
		return events, nil
	})
}

func repoFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A specChecker stands in front of a server, and fails the test on any answer,
// or any accepted request, that the served openapi.yaml does not describe.
type specChecker struct {
	*servertest.Server
	spec  *openapi3.T
	front string

	mu        sync.Mutex
	succeeded map[string]bool // by "METHOD /path"
}

func startSpecChecker(t *testing.T, opts servertest.Options) *specChecker {
	c := &specChecker{Server: servertest.Start(t, opts), succeeded: map[string]bool{}}
	served := httptest.NewRecorder()
	c.ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/openapi.yaml", nil))
	var err error
	c.spec, err = openapi3.NewLoader().LoadFromData(served.Body.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if err := c.spec.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	for path := range c.spec.Paths.Map() {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { c.check(t, path, w, r) })
	}
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	c.front = front.URL
	return c
}

func (c *specChecker) check(t *testing.T, path string, w http.ResponseWriter, r *http.Request) {
	item := c.spec.Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request:    r,
		PathParams: map[string]string{},
		Route:      &routers.Route{Spec: c.spec, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
		Options:    &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true},
	}
	for _, name := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(path, -1) {
		input.PathParams[name[1]] = r.PathValue(name[1])
	}
	requestErr := openapi3filter.ValidateRequest(r.Context(), input)

	answer := httptest.NewRecorder()
	c.ServeHTTP(answer, r)
	if answer.Code < 300 {
		c.mu.Lock()
		c.succeeded[r.Method+" "+path] = true
		c.mu.Unlock()
		if requestErr != nil {
			t.Errorf("%s %s was accepted, but: %v", r.Method, r.URL, requestErr)
		}
		for name := range r.URL.Query() {
			if slices.Concat(item.Parameters, input.Route.Operation.Parameters).GetByInAndName("query", name) == nil {
				t.Errorf("%s %s: parameter %s is not described", r.Method, path, name)
			}
		}
	}
	if answer.Code >= 400 {
		t.Logf("%s %s answered %s", r.Method, r.URL, answer.Body)
	}
	if err := openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Options: input.Options,
		Status: answer.Code, Header: answer.Header(), Body: io.NopCloser(bytes.NewReader(answer.Body.Bytes())),
	}); err != nil {
		t.Errorf("%s %s answered %d: %.1000v", r.Method, r.URL, answer.Code, err)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// expect sends an admin's request; header holds names and values in turn.
func (c *specChecker) expect(t *testing.T, status int, method, path, body string, header ...string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, c.front+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != status {
		t.Errorf("%s %s answered %d, want %d: %.300s", method, path, resp.StatusCode, status, text)
	}
}

func TestOpenAPIDescribesEveryRouteFieldAndCode(t *testing.T) {
	c := startSpecChecker(t, servertest.Options{})
	var described []string
	for path, item := range c.spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(described)
	if !slices.Equal(described, c.Routes()) {
		t.Errorf("described:\n%s\n\nserved:\n%s", strings.Join(described, "\n"), strings.Join(c.Routes(), "\n"))
	}

	spec, page := repoFile(t, "internal/server/openapi.yaml"), repoFile(t, "docs/api.md")
	var types string
	files, _ := filepath.Glob(filepath.Join(testenv.Root(t), "pkg/api/*.go"))
	for _, file := range files {
		types += repoFile(t, "pkg/api/"+filepath.Base(file))
	}
	fields := regexp.MustCompile(`json:"(\w+)`).FindAllStringSubmatch(types, -1)
	codes := regexp.MustCompile(`Code\w+ += "(\w+)" +// (\d+)`).FindAllStringSubmatch(types, -1)
	if len(fields) == 0 || len(codes) != len(c.spec.Components.Schemas["Code"].Value.Enum) {
		t.Errorf("the client has %d fields and %d codes, which openapi.yaml does not match", len(fields), len(codes))
	}
	for _, field := range fields {
		if !strings.Contains(spec, "  "+field[1]+":") {
			t.Errorf("openapi.yaml lacks the field %s", field[1])
		}
	}
	for _, code := range codes {
		if !strings.Contains(spec, "- "+code[1]+"\n") || !strings.Contains(page, "| "+code[2]+" | `"+code[1]+"` |") {
			t.Errorf("openapi.yaml or docs/api.md lacks the code %s", code[1])
		}
	}
}

func TestAPIPageCallsEveryRouteAsDescribed(t *testing.T) {
	curl := testenv.Tool(t, "curl")
	const passphrase = "correct horse"
	c := startSpecChecker(t, servertest.Options{Protect: protectAll(approval.Destroys, true), Envelope: envelope.Config{Passphrase: passphrase, Write: envelope.Format{Cipher: envelope.Burrito}}})
	config := t.TempDir()
	if err := os.Mkdir(filepath.Join(config, "planstore"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(config, "planstore", "token"), []byte(c.Token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(repoFile(t, "docs/api.md"), -1) {
		script.WriteString(block[1])
	}
	sh := exec.CommandContext(t.Context(), "sh", "-ex", "-c", script.String())
	sh.Dir = testenv.Root(t)
	sh.Env = []string{
		"PATH=" + filepath.Dir(curl) + ":" + os.Getenv("PATH"), "HOME=" + config, "XDG_CONFIG_HOME=" + config,
		"PLANSTORE_SERVER=" + c.front, envelope.PassphraseVariable + "=" + passphrase,
	}
	var trace bytes.Buffer
	sh.Stderr = &trace
	if err := sh.Run(); err != nil {
		t.Fatalf("%v:\n%s", err, &trace)
	}

	c.expect(t, 200, "HEAD", "/healthz", "")
	c.expect(t, 200, "HEAD", "/readyz", "")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, route := range c.Routes() {
		if !c.succeeded[route] {
			t.Errorf("docs/api.md has no working line for %s", route)
		}
	}
}

func TestOpenAPIDescribesEveryKindOfPlan(t *testing.T) {
	const layer = "/v1/namespaces/team-a/layers/network"
	c := startSpecChecker(t, servertest.Options{})
	c.expect(t, 200, "GET", "/v1/namespaces", "")
	c.expect(t, 200, "GET", "/v1/namespaces/team-a/status", "")
	c.expect(t, 200, "GET", layer+"/runs", "")
	c.expect(t, 200, "GET", layer+"/runs/absent/attempts", "")

	for i, name := range []string{"create-before-destroy", "deposed", "errored", "forget", "import", "move", "sensitive"} {
		attempt := layer + "/runs/" + name + "/attempts/0"
		c.expect(t, 200, "PUT", attempt+"/plan.json", repoFile(t, "testdata/plans/"+name+"/plan.json"))
		c.expect(t, 200, "GET", attempt+"/summary", "")
		c.expect(t, 200, "GET", attempt+"/changes", "")
		c.expect(t, 200, "GET", "/v1/namespaces/team-a/status", "")
		if i > 0 {
			c.expect(t, 200, "GET", layer+"/diff", "")
		}
	}
	c.expect(t, 200, "GET", layer+"/runs?limit=2&cursor=", "")
	c.expect(t, 200, "POST", "/v1/maintenance/rewrite?minAge=0s", "")
	c.expect(t, 200, "POST", "/v1/maintenance/gc?olderThan=0s&keepPlans=0&keepApplies=all&keepFailed=1&includeImported=true&idleLayers=9d&layerPattern=*&oldBundles=1d", "")
}

func TestOpenAPIDescribesErrorsAndConditionalAnswers(t *testing.T) {
	const (
		attempt = "/v1/namespaces/team-a/layers/network/runs/r1/attempts/0"
		bundle  = "/v1/namespaces/team-a/repositories/infra/bundles/abc?ref=main"
		burrito = "/api/plans?namespace=team-a&layer=network&run=r1"
	)
	c := startSpecChecker(t, servertest.Options{Limits: server.Config{MaxArtifactSize: 100}})
	for _, object := range []string{attempt + "/plan.json", bundle} {
		c.expect(t, 404, "GET", object, "")
		c.expect(t, 404, "HEAD", object, "")
		c.expect(t, 413, "PUT", object, strings.Repeat("x", 101))
		c.expect(t, 400, "PUT", object, "x", "If-Match", "*")
		c.expect(t, 400, "PUT", object, "x", "Content-Digest", "sha-256=:"+strings.Repeat("A", 43)+"=:")
		c.expect(t, 200, "PUT", object, "")
		c.expect(t, 200, "PUT", object, "not a plan", "Content-Type", "application/json")
		c.expect(t, 200, "GET", object, "")
		c.expect(t, 304, "GET", object, "", "If-None-Match", "*")
		c.expect(t, 206, "GET", object, "", "Range", "bytes=1-2")
		c.expect(t, 416, "GET", object, "", "Range", "bytes=99-")
		c.expect(t, 401, "GET", object, "", "Authorization", "wrong")
		c.expect(t, 403, "GET", object, "", "Authorization", c.TenantToken("team-b"))
	}
	c.expect(t, 422, "GET", attempt+"/summary", "")
	c.expect(t, 200, "GET", "/v1/namespaces/team-a/status", "")
	c.expect(t, 400, "GET", "/v1/namespaces?limit=0", "")
	c.expect(t, 400, "POST", "/v1/maintenance/gc?dry-run=true", "")
	c.expect(t, 404, "GET", burrito+"&format=bin", "")
	c.expect(t, 400, "PUT", burrito+"&attempt=-1", "x")
	c.expect(t, 400, "POST", "/api/encrypt", "{}")
	c.Drain()
	c.expect(t, 503, "GET", "/readyz", "")
}
