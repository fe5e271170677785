package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var liveSecrets = []string{
	"planted-secret", "correct horse battery staple, and a good many more words after it",
	"first line\n}\nsecond line\n", `quo"ted\secret value`, "prod",
	"mode: standalone\nregion: eu-west-1\nname: invoices\npassword: Vt8mQ2xLp4Rz\n",
}

// However a text is divided and whenever it is flushed, the output is Mask's, and
// what has been flushed never holds a secret.
func TestWriterAgreesWithMask(t *testing.T) {
	secrets := secretsOf(liveSecrets...)
	parts := append([]string{"\n", "\n", "\r\n", "\n│ ", " ", "é", "\ufeff", "\x1b[31m", "text", "plan", "token: |\n", "  ", strings.Repeat("long ", lineWindow/7)}, liveSecrets...)
	for _, sample := range credentialSamples()[:60] {
		text, _ := hidden(sample)
		parts = append(parts, text)
	}
	rapid.Check(t, func(rt *rapid.T) {
		var text string
		for _, part := range rapid.SliceOfN(rapid.SampledFrom(parts), 0, 12).Draw(rt, "parts") {
			if at := rapid.IntRange(0, 3*len(part)).Draw(rt, "break"); at < len(part) {
				part = part[:at] + "\n" + part[at:]
			}
			text += part
		}
		var out strings.Builder
		w := NewWriter(&out, secrets)
		for rest := text; rest != ""; {
			n := min(len(rest), rapid.IntRange(1, max(8, len(rest)/3)).Draw(rt, "size"))
			_, err := w.Write([]byte(rest[:n]))
			rest = rest[n:]
			if rapid.Bool().Draw(rt, "flush") && err == nil {
				err = w.Flush()
			}
			must(t, err)
		}
		must(t, w.Close())
		if want := mask(t, text, secrets); out.String() != want {
			rt.Fatalf("got %q, want %q", &out, want)
		}
		if squeezed := strings.Join(strings.Fields(out.String()), ""); strings.Contains(squeezed, "ted-secret") || strings.Contains(squeezed, "battery") {
			rt.Fatalf("a secret is in %q", &out)
		}
	})
}

// Line by line, at least as much is hidden as when the text is searched whole.
func TestLinesHideWhatTheWholeTextDoes(t *testing.T) {
	secrets := secretsOf(liveSecrets...)
	parts := []string{
		"\n", "\n", "\r\n", "\n│ ", " ", "  ", "\n- ", "\n+ ", ` "`, `" `, `",`, " \\\n", "\x1b[0m", "correct", " horse ", "LEAK1", "LEAK2", "LEAK3",
		"token=", "token: |", "password:", "name: TOKEN", "value: ", "--password", "Bearer", "<<EOT", "EOT", " -> ", "mysql ", "-p",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var text string
		for range 14 {
			text += parts[random.IntN(len(parts))]
		}
		var whole strings.Builder
		NewValueMasker(secrets, ForView).Mask(&whole, []byte(text), len(text))
		if got := mask(t, text, secrets); strings.Count(got, "LEAK") > strings.Count(whole.String(), "LEAK") {
			t.Errorf("%q became %q, but whole %q", text, got, &whole)
		}
	}
}

func TestSecretBrokenAcrossLines(t *testing.T) {
	for _, secret := range []string{"planted-words", "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-and-more"} {
		for at := 1; at < len(secret); at++ {
			for _, gap := range []string{"\n", "\r\n\n\x1b[31m│\x1b[0m "} {
				if got := mask(t, "a "+secret[:at]+gap+secret[at:]+" b\n", secretsOf(secret)); got != "a (sensitive) b\n" &&
					(at != pieceSize || got != "a (sensitive)"+gap+"(sensitive) b\n") {
					t.Errorf("broken at %d: %q", at, got)
				}
			}
		}
	}
	// Within a word, up to three bytes are shown rather than held back.
	if got := mask(t, "xpla\nnted-secret\n", secretsOf("planted-secret")); got != "xpla\n(sensitive)\n" {
		t.Errorf("got %q", got)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("z", 41) + "planted-secret"))
	if got := mask(t, encoded[:64]+"\n"+encoded[64:]+"\n", secretsOf("planted-secret")); got != "(sensitive)\n" {
		t.Errorf("wrapped base64 became %q", got)
	}
}

func TestFlushWritesWhatIsKnown(t *testing.T) {
	var out strings.Builder
	w := NewWriter(&out, secretsOf(liveSecrets...))
	for _, step := range [][2]string{
		{"\n", "\n"},
		{"Still creating... [10s elapsed]\nhalf a li", "Still creating... [10s elapsed]\nhalf a "},
		{"ne\n", "line\n"},
		{"it is planted-secret\n", "it is (sensitive)\n"},
		{"the plan was correct today\n", "the plan was correct today\n"},
		{"sha256:" + strings.Repeat("0a", 32) + "\n", "sha256:" + strings.Repeat("0a", 32) + "\n"},
		{"token=abc\n  name = \"TOKEN\"\n", "token=(sensitive)\n  name = \"TOKEN\"\n"},
		{"  value = \"abc\"\n\nsent Bearer\n", "  value = \"(sensitive)\"\n\nsent Bearer\n"},
		{"│ abc123 too\n", "│ (sensitive) too\n"},
		{"that is correct\n", ""},
		{"indeed\n", "that is correct\nindeed\n"},
		{"token=abc is correct\n", ""},
		{"\n", ""},
		{"indeed\n", "token=(sensitive) is correct\n\nindeed\n"},
		{"and correct horse\n", ""},
		{"battery staple, and a good many more words after it.\n", "and (sensitive).\n"},
		{"password: |\n  one\n", "password: |\n  (sensitive)"},
		{"  two\nnext\n", "\nnext\n"},
	} {
		out.Reset()
		_, err := w.Write([]byte(step[0]))
		must(t, cmp.Or(err, w.Flush()))
		if out.String() != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], &out, step[1])
		}
	}
}

func TestOpenQuestionsAreBounded(t *testing.T) {
	for _, start := range []string{"is correct\n", "password: |\n  one\n", "password:\n", "name = \"TOKEN\"\n", "a \\\n"} {
		for _, line := range []string{"\n", "+\n", " \\\n"} {
			w := NewWriter(io.Discard, secretsOf(liveSecrets...))
			_, err := w.Write([]byte(start + strings.Repeat(line, 2000)))
			must(t, err)
			if len(w.lines.window) > 2*maxName {
				t.Errorf("%q and many %q: %d bytes are searched with each line", start, line, len(w.lines.window))
			}
		}
	}
}

func TestIdleWritersAreSmall(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	secrets, writers := secretsOf(liveSecrets...), make([]*Writer, 50)
	for _, repeat := range []int{30, 4000} {
		clear(writers)
		line, before := []byte(strings.Repeat("\x1b[1m"+`{\"a\":\"b%41\n\"} `, repeat)+"\n"), heap()
		for i := range writers {
			writers[i] = NewWriter(io.Discard, secrets)
			_, err := writers[i].Write(line)
			must(t, cmp.Or(err, writers[i].Flush()))
		}
		each := (heap() - before) / int64(len(writers))
		t.Logf("%d bytes each after a line of %d", each, len(line))
		if each > 48<<10 {
			t.Error("that is too much")
		}
		runtime.KeepAlive(writers)
	}
}

func TestManySecretsStillHoldLines(t *testing.T) {
	many := []string{"planted-words"}
	for i := range maxOpenings {
		many = append(many, fmt.Sprint("key-", i))
	}
	if got := mask(t, "a planted\n-words b\n", secretsOf(many...)); got != "a (sensitive) b\n" {
		t.Errorf("got %q", got)
	}
}

func TestValuesOfMarkedDocuments(t *testing.T) {
	for _, document := range []string{
		"smtp:\n  auth: planted value # note\n",
		"a: {b: [\"planted\\x20value\"]}\n",
		"---\na: 1\n---\nb: >-\n  planted\n  value\n",
		"a: {{ template }}: {\nb: 'planted value'\n",
		"values: '{\"a\": \"planted value\"}'",
		`{"file":"A=1\nB=planted value\n"}`,
		"A=1\r\nexport B=\"planted value\" # note\r\n",
		"B=planted value",
		"[default]\nsome key = planted value ; note\n",
		"[default]\nkey:planted value\n",
		"B=\"first line\nplanted value\" # note\n",
		"b = '''\nfirst line\nplanted value'''\n",
		`t = { a = "", b = ["x", "planted value"] }`,
		base64.StdEncoding.EncodeToString([]byte("a: 1\nb: planted value\n")),
		"data:\n  b: " + base64.StdEncoding.EncodeToString([]byte("planted value")),
	} {
		if got := mask(t, `{"auth":"planted value","smtp":"default"}`, secretsOf(document)); got != `{"auth":"(sensitive)","smtp":"default"}` {
			t.Errorf("%q: got %s", document, got)
		}
	}
	text, want := hidden("«73918420», «abc12» short «482913», «hunter2» 5432")
	if got := mask(t, text, secretsOf(`{"pin":73918420,"password":"abc12","a":"short","b":[482913,"hunter2",5432]}`)); got != want {
		t.Errorf("got %s", got)
	}
}
