package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadsWhatBurritoWrote(t *testing.T) {
	paths := must(filepath.Glob("../../testdata/burrito-bucket/layers/*/*/*/0/*"))
	if len(paths) != 6 {
		t.Fatalf("found %d objects", len(paths))
	}
	for _, path := range paths {
		stored, encrypted := must(os.ReadFile(path)), strings.Contains(path, "x7k2p")
		want := sample(filepath.Base(path))
		if filepath.Base(path) == "run.log" {
			want = nil
		}
		if got, _, err := decode(t, newCodec(Format{}), stored, ""); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: read %d of %d bytes, %v", path, len(got), len(want), err)
		}
		for passphrase, hint := range map[string]string{"": "passphrase is missing", "another": "passphrase is wrong"} {
			got, _, err := decode(t, must(New(Config{Passphrase: passphrase})), stored, "")
			if encrypted && (!errors.Is(err, ErrUndecryptable) || !strings.Contains(err.Error(), hint)) || !encrypted && !bytes.Equal(got, want) {
				t.Errorf("%s with passphrase %q: read %d bytes, %v", path, passphrase, len(got), err)
			}
		}
	}
}

func TestClearObjectsOfCipherLength(t *testing.T) {
	fill := func(s string, n int) []byte { return bytes.Repeat([]byte(s), n)[:n] }
	for name, data := range map[string][]byte{
		"one block":   []byte("Apply Successful"),
		"two blocks":  fill("Apply Successful", 32),
		"colours":     fill("\x1b[0m\x1b[1mok\r\n", 64),
		"Japanese":    fill("計画を適用しました。\n", 2048),
		"Latin-1":     fill("d\xe9ploiement termin\xe9\n", 320),
		"UTF-16":      append([]byte{0xff, 0xfe}, fill("{\x00\"\x00a\x00", 510)...),
		"stray bytes": append(noise(1, 64), text(4032)...),
		"saved plan":  append([]byte("PK\x03\x04"), noise(2, 1020)...),
		"git bundle":  append([]byte("# v2 git bundle\n"), noise(3, 1024)...),
	} {
		for _, c := range []*Codec{newCodec(Format{}), must(New(Config{}))} {
			if got, _, err := decode(t, c, data, ""); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

// About one wrong key in 256 passes the padding check.
func TestWrongPassphraseNeverYieldsGarbage(t *testing.T) {
	const object = "../../testdata/burrito-bucket/layers/team-a/network/network-plan-x7k2p/0/"
	c, padded := must(New(Config{})), 0
	for _, name := range []string{"run.log", "short.diff", "pretty.plan"} {
		stored := must(os.ReadFile(object + name))
		for i := range 3000 {
			c.passphrase = must(newPassphrase(fmt.Sprint("guess ", i)))
			if padding(c.passphrase.decryptBlocks(stored)) > 0 {
				padded++
			}
			if got, _, err := decode(t, c, stored, ""); !errors.Is(err, ErrUndecryptable) {
				t.Fatalf("%s with guess %d: read %q, %v", name, i, got, err)
			}
		}
	}
	if padded == 0 {
		t.Error("no guess passed the padding check, so this test proves nothing")
	}
}

func TestCutBurritoObjectIsNotServedAsClear(t *testing.T) {
	c := newCodec(Format{Cipher: Burrito})
	stored, _ := encode(c, text(1000))
	if _, _, err := decode(t, c, stored[:501], ""); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
