package plan

import (
	"archive/zip"
	"bytes"
	"errors"
	"strconv"
	"strings"
	"testing"
)

// zipOf takes names and contents in turn.
func zipOf(t testing.TB, entries ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(entries); i += 2 {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: entries[i]})
		must(t, err)
		_, err = entry.Write([]byte(entries[i+1]))
		must(t, err)
	}
	must(t, w.Close())
	return file.Bytes()
}

func TestUnreadableArchives(t *testing.T) {
	var many []string
	for i := range maxEntries + 1 {
		many = append(many, strconv.Itoa(i), "")
	}
	declaring := func(size uint64) []byte {
		var file bytes.Buffer
		w := zip.NewWriter(&file)
		entry, err := w.CreateRaw(&zip.FileHeader{Name: "tfplan", UncompressedSize64: size, CompressedSize64: 4})
		must(t, err)
		_, err = entry.Write([]byte("\x08\x03\x08\x03"))
		must(t, errors.Join(err, w.Close()))
		return file.Bytes()
	}
	for name, tc := range map[string]struct {
		file []byte
		want string
	}{
		"empty":           {nil, "not a plan file"},
		"encrypted":       {[]byte(`{"meta":{},"encrypted_data":"AAAA"}`), "encrypted"},
		"cut":             {zipOf(t, "tfplan", "")[:40], "not a plan file"},
		"no plan":         {zipOf(t, "tfstate", "{}"), "not a plan file"},
		"a name twice":    {zipOf(t, "tfplan", "", "tfconfig/m-/a.tf", "1", "tfconfig/m-/a.tf", "2"), "not a plan file"},
		"cut field":       {zipOf(t, "tfplan", "\x1a\x05ab"), "not a plan file"},
		"huge field":      {zipOf(t, "tfplan", "\x1a\xff\xff\xff\xff\x0f"), "32 MiB"},
		"many entries":    {zipOf(t, many...), "20000 entries"},
		"many modules":    {zipOf(t, "tfplan", "", "tfconfig/modules.json", "["+strings.Repeat("{},", 5*maxEntries)+"{}]"), "lists modules"},
		"bomb":            {declaring(maxInflated + 1), "256 MiB"},
		"undeclared bomb": {declaring(2), "not a plan file"},
	} {
		_, err := ReadArchive(t.Context(), tc.file)
		if _, ok := errors.AsType[ArchiveError](err); !ok || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add("\x08\x03\x1a\x06\x4a\x04\x08\x01\x12\x00\x6a\x03\x1a\x01w", `[{"Key":"m"}]`)
	f.Fuzz(func(t *testing.T, tfplan, modules string) {
		file := zipOf(t, "tfplan", tfplan, "tfconfig/modules.json", modules)
		a, err := ReadArchive(t.Context(), file)
		if err != nil {
			return
		}
		b, err := ReadArchive(t.Context(), file)
		if err != nil || len(a.Against(b)) > 0 {
			t.Errorf("it differs from itself: %v", err)
		}
	})
}
