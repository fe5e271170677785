package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/planstore/planstore/pkg/client"
	"github.com/planstore/planstore/pkg/client/clienttest"
)

const hostileText = "é\x1b[2J\r\u009b\u202e\u2028\x7f\U000e0041"

func TestTextCannotSteerATerminal(t *testing.T) {
	var out strings.Builder
	con := &console{out: &out, colour: true}
	con.print(red.of(hostileText + "\xff\n"))
	if want := "\x1b[31m" + `é\x1b[2J\r\u009b\u202e\u2028\x7f\U000e0041\xff\n` + "\x1b[0m\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}

	out.Reset()
	con.printJSON(hostileText)
	var decoded string
	if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || decoded != hostileText {
		t.Errorf("JSON decodes to %q, %v", decoded, err)
	}
	if text := strings.TrimSpace(out.String()); printable(text) != text {
		t.Errorf("JSON is not printable: %q", text)
	}
}

func TestLogOnATerminal(t *testing.T) {
	const log = "\x1b[1mPlan:\x1b[0m é\r\n\tok\rgone\x1b]0;title\a"
	for colour, want := range map[bool]string{
		true:  "\x1b[1mPlan:\x1b[0m é\n\tok" + `\rgone\x1b]0;title\a` + "\x1b[0m\n",
		false: "Plan: é\n\tok" + `\rgone\x1b]0;title\a` + "\n",
	} {
		var out strings.Builder
		if err := copyPrintable(&out, iotest.OneByteReader(strings.NewReader(log)), colour); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", &out, err, want)
		}
	}
	cut := io.MultiReader(strings.NewReader(log), iotest.ErrReader(client.ErrDamaged))
	if err := copyPrintable(io.Discard, cut, true); !errors.Is(err, client.ErrDamaged) {
		t.Errorf("a damaged log gave %v", err)
	}
}

func TestBinaryIsNotSentToATerminal(t *testing.T) {
	var out strings.Builder
	r := &remote{api: clienttest.Start(t).Client, console: &console{out: &out, errOut: io.Discard, outTerminal: true}}
	ref := client.Ref{Namespace: "team-a", Layer: "network"}.At("r1", 0)
	for _, artifact := range []client.Artifact{client.PlanBin, client.RunLog} {
		if _, err := r.api.PutBytes(t.Context(), ref, artifact, []byte("PK\x03")); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.get(t.Context(), ref, client.PlanBin, "-", false); exitCode(err) != exitUsage || out.Len() > 0 {
		t.Errorf("plan.bin: printed %q, %v", &out, err)
	}
	if err := r.get(t.Context(), ref, client.RunLog, "-", false); err != nil || out.String() != `PK\x03`+"\n" {
		t.Errorf("run.log: printed %q, %v", &out, err)
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	var out strings.Builder
	(&console{out: &out}).printTable(table{{red.of("日本"), plain("x")}, {plain("e\u0301"), plain("y")}})
	if want := "日本  x\ne\u0301     y\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestProgressIsForSlowTransfersOnATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{true: "\rplan.bin  2 B of 4 B  50%\x1b[K\r\x1b[K", false: ""} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			m := (&console{errOut: &out, errTerminal: terminal}).newMeter("plan.bin", strings.NewReader("plan"), 4)
			_, _ = m.Read(make([]byte, 1))
			time.Sleep(time.Second)
			_, _ = m.Read(make([]byte, 1))
			m.clear()
			if out.String() != want {
				t.Errorf("got %q, want %q", &out, want)
			}
		})
	}
}

func TestLocalTokenStaysOnThisMachine(t *testing.T) {
	for typed, want := range map[string]string{
		":8080":          "http://127.0.0.1:8080",
		"[::1]:8080":     "http://[::1]:8080",
		"localhost:8080": "http://localhost:8080",
		"planstore:8080": "",
		"[fd00::1]:8080": "",
	} {
		if got, err := serverURL(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", typed, got, err, want)
		}
	}
	for _, server := range []string{"https://planstore.example.com", "http://localhost.example.com", "http://127.0.0.1.example.com"} {
		if token, err := (&connection{server: server}).localToken(t.Context()); token != "" || exitCode(err) != exitUsage {
			t.Errorf("%s: got a token, or the wrong error: %v", server, err)
		}
	}
}

func TestALogCannotHideText(t *testing.T) {
	for code, kept := range map[string]bool{"": true, "0": true, "01;31": true, "38;5;8": true, "48;2;8;8;8": true, "8": false, "1;8": false, "08": false} {
		var out strings.Builder
		if err := copyPrintable(&out, strings.NewReader("\x1b["+code+"mtext"), true); err != nil || strings.HasPrefix(out.String(), "\x1b") != kept {
			t.Errorf("code %q gave %q, %v", code, &out, err)
		}
	}
}
