package envelope

import (
	"bytes"
	"os"
	"testing"
)

// testdata/v1 holds one object of each format, with its metadata, as the first
// release stored it. Never regenerate them: they stand for users' buckets. A new
// format gets new files beside them.
func TestStoredSamplesStillOpen(t *testing.T) {
	want := must(os.ReadFile("testdata/v1/raw"))
	for _, f := range formats {
		path := "testdata/v1/" + f.String()
		stored := must(os.ReadFile(path))
		for _, meta := range []string{string(must(os.ReadFile(path + ".meta"))), ""} {
			got, h, err := decode(t, newCodec(Format{}), stored, meta)
			if err != nil || !bytes.Equal(got, want) || h.Format != f || meta != "" && !h.Written.Equal(testTime) {
				t.Errorf("%s, metadata %q: read %q with header %+v, %v", f, meta, got, h, err)
			}
		}
	}
}
