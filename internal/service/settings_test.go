package service

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/planstore/planstore/internal/envelope"
)

// load reads settings, and opens nothing that they name but files. A word of
// the form NAME=value is a variable, and the rest are flags.
func load(t *testing.T, words ...string) (*Settings, error) {
	t.Helper()
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "PLANSTORE_") || strings.HasPrefix(name, "BURRITO_") || name == "KUBERNETES_SERVICE_HOST" {
			t.Setenv(name, "")
		}
	}
	var args []string
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if strings.HasPrefix(word, "-") {
			args = append(args, word)
		} else {
			t.Setenv(name, value)
		}
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s := NewSettings(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return s, s.Load()
}

func mustLoad(t *testing.T, words ...string) *Settings {
	t.Helper()
	s, err := load(t, words...)
	if err != nil {
		t.Fatalf("%q: %v", words, err)
	}
	return s
}

// refused checks that settings give one line that holds want, and returns it.
func refused(t *testing.T, want string, words ...string) string {
	t.Helper()
	_, err := load(t, words...)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%q gave %q, want one line with %q", words, fmt.Sprint(err), want)
	}
	return fmt.Sprint(err)
}

// file returns a flag that names a file with content.
func file(t *testing.T, flag, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--" + flag + "=" + path
}

// equal compares got, as fmt prints it, with want.
func equal[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func newKey(t *testing.T) string {
	t.Helper()
	identity, _, err := envelope.GenerateKey()
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

func TestDefaults(t *testing.T) {
	s := mustLoad(t)
	equal(t, "defaults", fmt.Sprintln(s.listen, s.location, s.auth, s.audiences, &s.maxArtifactSize, s.envelope.Write, s.shutdownDelay),
		"127.0.0.1:8080 ./planstore-data local [planstore burrito] 2GiB raw 0s\n")
	equal(t, "auth with a kubeconfig", mustLoad(t, "--kubeconfig=any").auth, "kubernetes")

	// A Service named planstore gives every pod variables that are not settings.
	pod := []string{"KUBERNETES_SERVICE_HOST=10.0.0.1", "PLANSTORE_PORT=tcp://10.0.0.2:8080", "PLANSTORE_SERVICE_HOST=10.0.0.2"}
	if s := mustLoad(t, pod...); s.auth != "kubernetes" || s.shutdownDelay != 5*time.Second {
		t.Errorf("in a pod: auth %s, shutdown delay %s", s.auth, s.shutdownDelay)
	}
	equal(t, "no delay in a pod", mustLoad(t, append(pod, "PLANSTORE_SHUTDOWN_DELAY=0")...).shutdownDelay, "0s")
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	config := file(t, "config", "listen: ':1'\ncompress: true\naudience: [file, too]\nmax-artifact-size: 1MiB\n")
	variables := []string{"PLANSTORE_LISTEN=:2", "PLANSTORE_COMPRESS=false", "PLANSTORE_AUDIENCE=variable, too", "PLANSTORE_MAX_ARTIFACT_SIZE=2MiB"}
	flags := []string{"--listen=:3", "--compress", "--audience=flag", "--audience=too", "--max-artifact-size=3MiB"}
	for _, c := range []struct {
		words []string
		want  string
	}{
		{[]string{config}, ":1 true [file too] 1MiB"},
		{[]string{"PLANSTORE_CONFIG=" + strings.TrimPrefix(config, "--config="), "PLANSTORE_LISTEN="}, ":1 true [file too] 1MiB"},
		{append([]string{config}, variables...), ":2 false [variable too] 2MiB"},
		{append(append([]string{config}, variables...), flags...), ":3 true [flag too] 3MiB"},
		{[]string{config, "--compress=false", "--listen=127.0.0.1:8080"}, "127.0.0.1:8080 false [file too] 1MiB"},
	} {
		s := mustLoad(t, c.words...)
		equal(t, fmt.Sprint(c.words), fmt.Sprintf("%s %t %s %s", s.listen, s.compress, s.audiences, &s.maxArtifactSize), c.want)
	}
}

func TestBadValueIsOneLineThatNamesTheSetting(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for _, c := range [][2]string{
		{"listen", "8080"}, {"listen", "::1:8080"}, {"listen", ":65536"}, {"listen", "http://localhost:80"}, {"metrics-listen", "9090"},
		{"tls-cert", "only.crt"}, {"tls-key", "only.key"}, {"storage", "ftp://plans"}, {"compress", "maybe"},
		{"encryption-key-file", absent}, {"encryption-key-file", t.TempDir()}, {"decrypt-only", "true"}, {"require-encryption", "true"},
		{"auth", "none"}, {"admin", "controller"}, {"admin", "*/controller"}, {"tenant", "team-a/*"}, {"shared-repositories", "Team_A"}, {"audience", "a,,b"},
		{"max-artifact-size", "lots"}, {"max-artifact-size", "5GiB"}, {"max-artifact-size", "0"}, {"max-artifact-size", "-1"}, {"spool-limit", "1 or 2"},
		{"max-requests", "0"}, {"max-requests", "1.5"}, {"client-timeout", "0s"}, {"store-timeout", "20"}, {"store-timeout", "-1s"},
		{"review-grace", "-1s"}, {"spool-memory", "lots"},
		{"shutdown-delay", "-1s"}, {"shutdown-timeout", "soon"}, {"log-format", "xml"}, {"log-level", "loud"}, {"burrito-config", absent},
	} {
		name, value := c[0], c[1]
		refused(t, name, "--"+name+"="+value)
		refused(t, name, file(t, "config", fmt.Sprintf("%s: %q", name, value)))
		if message := refused(t, "", variableOf(name)+"="+value); !strings.Contains(message, name) && !strings.Contains(message, variableOf(name)) {
			t.Errorf("%s=%s gave %q", variableOf(name), value, message)
		}
	}
}

func TestBadConfigFile(t *testing.T) {
	for content, want := range map[string]string{
		"compress: true\nstorge: /data":           `line 2: unknown key "storge"`,
		"maxArtifactSize: 1MiB":                   "max-artifact-size",
		"config: other.yaml":                      "unknown key",
		"compress: true\ncompress: false":         "line 2: compress is given twice",
		"compress: true\n---\nlisten: ':1'":       "second YAML document",
		"- compress":                              "key: value",
		"tenant: */runner":                        "quote a value that starts with *",
		"admin:\n\t- a/b":                         "indent with spaces",
		"listen: [::1]:8080":                      "quote",
		"storage: {s3: plans}":                    "storage: it takes a single value",
		"admin: [{a: b}]":                         "admin: it takes a list of strings",
		"#" + strings.Repeat("x", maxTextFile+10): "right file",
	} {
		refused(t, want, file(t, "config", content))
	}
}

func TestConfigFileAsPeopleWriteIt(t *testing.T) {
	for content, want := range map[string]string{
		"":                               "false []",
		"# nothing yet\n---\n":           "false []",
		"compress:\ntenant:\n":           "false []",
		"---\ncompress: yes\n...\n":      "true []",
		"compress: 'true'\ntenant: a/b":  "true [{a b}]",
		"tenant: a/b, c/d":               "false [{a b} {c d}]",
		"admin: &x [a/b]\ntenant: *x":    "false [{a b}]",
		`{"tenant": ["*/b"]}`:            "false [{* b}]",
		"tenant:\n  - a/b # ours\n  -\n": "false [{a b}]",
	} {
		s := mustLoad(t, file(t, "config", content))
		equal(t, content, fmt.Sprint(s.compress, s.policy.Tenants), want)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	inUTF16 := func(order binary.AppendByteOrder) func(string) string {
		return func(text string) string {
			var data []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + windows(text))) {
				data = order.AppendUint16(data, unit)
			}
			return string(data)
		}
	}
	keys := newKey(t) + "\n\n# the old one\n  " + newKey(t) + " \n"
	for name, save := range map[string]func(string) string{
		"CRLF":            windows,
		"BOM":             func(text string) string { return "\ufeff" + text },
		"no last newline": strings.TrimSpace,
		"UTF-16 LE":       inUTF16(binary.LittleEndian),
		"UTF-16 BE":       inUTF16(binary.BigEndian),
	} {
		s := mustLoad(t, file(t, "config", save("storage: /données\ntenant:\n  - a/b\n")), file(t, "encryption-key-file", save(keys)),
			file(t, "burrito-config", save("datastore:\n  addr: ':1'\n")))
		equal(t, name, fmt.Sprintln(s.location, s.policy.Tenants, len(s.envelope.Keys), s.listen), "/données [{a b}] 2 :1\n")
	}
}

func TestBadKeyFileIsNeverQuoted(t *testing.T) {
	key := newKey(t)
	for _, content := range []string{"", "# only a comment\n", key[:len(key)-1], key + "\nmy passphrase\n", "key: " + key} {
		message := refused(t, "--encryption-key-file", file(t, "encryption-key-file", content))
		if strings.Contains(message, key[20:40]) || strings.Contains(message, "my passphrase") {
			t.Errorf("the error quotes the file: %s", message)
		}
	}
}

func TestFormatOfNewObjects(t *testing.T) {
	keys, passphrase := file(t, "encryption-key-file", newKey(t)), envelope.PassphraseVariable+"=secret"
	burrito := func(encryption string) string {
		return file(t, "burrito-config", "datastore: {storage: {mock: true, encryption: {"+encryption+"}}}")
	}
	for _, c := range []struct {
		want  string
		words []string
	}{
		{"zstd", []string{"--compress"}},
		{"age", []string{keys, "--require-encryption"}},
		{"zstd-age", []string{keys, passphrase, "--compress"}},
		{"raw", []string{keys, "--decrypt-only"}},
		{"cbc", []string{keys, passphrase, "--decrypt-only"}},
		{"cbc", []string{passphrase, "--require-encryption"}},
		{"cbc", []string{passphrase, burrito("enabled: true")}},
		{"cbc", []string{passphrase, burrito("enabled: false"), "BURRITO_DATASTORE_STORAGE_ENCRYPTION_ENABLED=true"}},
		{"raw", []string{passphrase, burrito("enabled: false")}},
		{"raw", []string{passphrase, burrito("")}},
		{"age", []string{keys, burrito("enabled: true")}},
	} {
		equal(t, fmt.Sprint(c.words), mustLoad(t, c.words...).envelope.Write, c.want)
	}
	refused(t, envelope.PassphraseVariable, burrito("enabled: true"))
	refused(t, "--require-encryption: with --decrypt-only", keys, "--decrypt-only", "--require-encryption")
}
