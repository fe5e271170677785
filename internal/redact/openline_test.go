package redact

import (
	"cmp"
	"flag"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

var openLines = flag.Int("open-lines", 2000, "how many texts TestFlushAtEveryByte tries")

func TestOpenLinesShow(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{text: "Enter a value:"},
		{text: "  \x1b[1mEnter a value:\x1b[0m \x1b[0m"},
		{text: "Password: "},
		{text: "Downloading 10%\rDownloading 20%\r"},
		{text: "\rReceiving objects:  45% (12/26)"},
		{text: "Waiting for https://example.com/health ....."},
		{text: "[=====>    ] (45%)"},
		{"to prod 1/3\rto prod 2/3\r", "to (sensitive) 1/3\rto (sensitive) 2/3\r"},
		{"token=abc 1/3\rdone?", "token=(sensitive) 1/3\rdone?"},
		{`token = "abc", go on? `, `token = "(sensitive)", go on? `},

		// Each of these ends could still become something to mask.
		{"it is planted-sec", "it is "},
		{"it is correct horse ", "it is "},
		{"it is cGxhbnRl", "it is "},
		{"it is 45%", "it is "},
		{"it is ghp_0123", "it is "},
		{"see https://me:hunter2!", "see https:"},
		{"Password=two words ", "Password="},
		{`password = "two words `, `password = "`},
		{"<password>two words ", "<password>"},
	} {
		var out strings.Builder
		w := NewWriter(&out, secretsOf(liveSecrets...))
		_, err := w.Write([]byte(tc.text))
		must(t, cmp.Or(err, w.Flush()))
		if want := cmp.Or(tc.want, tc.text); out.String() != want {
			t.Errorf("%q: got %q, want %q", tc.text, &out, want)
		}
	}
}

func TestSecretsWriterSparesCredentials(t *testing.T) {
	var out strings.Builder
	w := NewSecretsWriter(&out, secretsOf("planted-secret"))
	_, err := io.WriteString(w, "token=abc\nit is planted-secret\n")
	must(t, cmp.Or(err, w.Flush()))
	if out.String() != "token=abc\nit is (sensitive)\n" || len(w.lines.window) > 0 {
		t.Errorf("got %q, and %q is kept", &out, w.lines.window)
	}
}

// Whatever is sent of an open line is what the whole text gives. A flush after
// every byte sends all that any other division would.
func TestFlushAtEveryByte(t *testing.T) {
	known := append([]string{"abc!", "+plus+sign+"}, liveSecrets...)
	joints := []string{
		"\n", "\r", "\r", "\r\n", "\n│ ", "\r│ ", " ", " ", "  ", "+", "- ", `"`, "'", `\`, `\n`, `\"`, "%", "%2B", ".", "..", ":", "=", ";", ",", "@",
		"é", "\x1b[31m", `\u001b[0m`, "a", "1", "text", "true", " -> ", "token", "token=", "token: |", "Bearer ", "--password", "</", ";Port=",
		"-----END ", "@tcp(", strings.Repeat("Qk", 32),
	}
	var samples []string
	for _, r := range rules() {
		for _, sample := range append(r.masks, r.spares...) {
			text, _ := hidden(sample)
			samples = append(samples, text)
		}
	}
	for _, secret := range known {
		samples = append(samples, disguises(t, secret)...)
	}
	random := rand.New(rand.NewPCG(uint64(*openLines), 4))
	someSecrets := []*Secrets{secretsOf(known...), secretsOf(known...), nil}
	for n := range *openLines {
		var text string
		for range 1 + random.IntN(7) {
			joint := joints[random.IntN(len(joints))]
			sample := samples[random.IntN(len(samples))]
			at := random.IntN(len(sample))
			text += []string{joint, joint, joint, joint, sample, sample[:at], sample[at:], sample[:at] + joint + sample[at:]}[random.IntN(8)]
		}
		secrets := someSecrets[n%len(someSecrets)]
		keepLines, secretsAlone := random.IntN(4) == 0, random.IntN(4) == 0
		newWriter := func(out io.Writer) *Writer {
			w := NewWriter(out, secrets)
			if secretsAlone {
				w = NewSecretsWriter(out, secrets)
			}
			if keepLines {
				w.KeepLines()
			}
			return w
		}
		var whole, out strings.Builder
		w := newWriter(&whole)
		_, err := io.WriteString(w, text)
		must(t, cmp.Or(err, w.Close()))
		want := whole.String()
		if keepLines && strings.Count(want, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q has other lines than %q", want, text)
		}

		w = newWriter(&out)
		for i := range len(text) {
			_, err := w.Write([]byte{text[i]})
			must(t, cmp.Or(err, w.Flush()))
			if !strings.HasPrefix(want, out.String()) {
				t.Errorf("after %q\n then %q\n sent %q\n want %q", text[:i+1], text[i+1:], &out, want)
				break
			}
		}
		must(t, w.Close())
		if !t.Failed() && out.String() != want {
			t.Fatalf("%q:\n got %q\nwant %q", text, &out, want)
		}
	}
}
