package cli

import (
	"bytes"
	"testing"

	"github.com/planstore/planstore/internal/envelope"
)

func TestKeygenPrintsAKeyFile(t *testing.T) {
	var out bytes.Buffer
	cmd := keygenCommand()
	cmd.SetOut(&out)
	cmd.SetArgs([]string{})
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	if keys, err := envelope.ParseKeys(out.String()); err != nil || len(keys) != 1 {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
}
