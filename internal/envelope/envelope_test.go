package envelope

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/blobtest"
	"github.com/planstore/planstore/internal/testenv"
)

const testPassphrase = "correct horse battery staple"

var (
	testKey  = blob.Prefix{}.Key("layers", "team-a", "network", "run-1", "0", "run.log")
	testTime = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	formats  = []Format{{}, {Compressed: true}, {Cipher: Age}, {true, Age}, {Cipher: Burrito}, {true, Burrito}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const keyFile = "testdata/test-only.key"

func newCodec(write Format) *Codec {
	keys := must(ParseKeys(string(must(os.ReadFile(keyFile)))))
	return must(New(Config{Write: write, Keys: keys, Passphrase: testPassphrase, MaxSize: 8 << 20}))
}

func sample(name string) []byte { return must(os.ReadFile("../../testdata/sample-run/" + name)) }

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func text(n int) []byte { return bytes.Repeat([]byte("Refreshing state...\n"), n/20+1)[:n] }

func encode(c *Codec, data []byte) (stored []byte, meta string) {
	var buf bytes.Buffer
	enc := must(c.Encode(&buf, bytes.NewReader(data), testKey))
	if enc.StoredSHA256 != sha256.Sum256(buf.Bytes()) || enc.SHA256 != sha256.Sum256(data) {
		panic("Encode reports a wrong digest")
	}
	return buf.Bytes(), enc.Meta(testTime)
}

func decodeAt(t testing.TB, c *Codec, key blob.Key, stored []byte, meta string) ([]byte, Header, error) {
	b := blobtest.NewMemory()
	if err := b.Put(t.Context(), key, blob.BytesBody(stored), meta); err != nil {
		t.Fatal(err)
	}
	o, err := c.Open(t.Context(), b, key)
	if err != nil {
		return nil, Header{}, err
	}
	defer o.Close()
	data, err := io.ReadAll(o)
	return data, o.Header, err
}

func decode(t testing.TB, c *Codec, stored []byte, meta string) ([]byte, Header, error) {
	return decodeAt(t, c, testKey, stored, meta)
}

func eachFormat(t *testing.T, test func(*testing.T, *Codec)) {
	for _, f := range formats {
		t.Run(f.String(), func(t *testing.T) { test(t, newCodec(f)) })
	}
}

func TestRoundTripWithAndWithoutMetadata(t *testing.T) {
	reader := newCodec(Format{})
	eachFormat(t, func(t *testing.T, c *Codec) {
		for _, size := range []int{0, 1, 15, 16, 17, 32, cbcBuffer, 64 << 10, sniffSize + 16, frameSize, frameSize + 1, 3*frameSize + 5} {
			data := text(size)
			stored, meta := encode(c, data)
			if c.write == (Format{}) && !bytes.Equal(stored, data) {
				t.Fatal("a raw object is not the uploaded bytes")
			}
			for _, meta := range []string{meta, ""} {
				got, h, err := decode(t, reader, stored, meta)
				if err != nil || !bytes.Equal(got, data) || h.Size != int64(size) || h.Format != c.write {
					t.Fatalf("%d bytes, metadata %q: read %d as %s of size %d, %v", size, meta, len(got), h.Format, h.Size, err)
				}
				if sum := sha256.Sum256(data); meta != "" && (!bytes.Equal(h.SHA256, sum[:]) || !h.Written.Equal(testTime)) {
					t.Fatalf("%d bytes: header %+v", size, h)
				}
			}
		}
	})
}

func TestLookalikesComeBackAsUploaded(t *testing.T) {
	uploads := [][]byte{noise(1, 4096), noise(2, 2*frameSize)}
	for _, f := range formats {
		stored, _ := encode(newCodec(f), text(1000))
		uploads = append(uploads, stored)
	}
	eachFormat(t, func(t *testing.T, c *Codec) {
		for i, data := range uploads {
			stored, meta := encode(c, data)
			if got, _, err := decode(t, c, stored, meta); err != nil || !bytes.Equal(got, data) {
				t.Errorf("upload %d: %v", i, err)
			}
		}
	})
}

func TestDamageIsNeverDeliveredWhole(t *testing.T) {
	eachFormat(t, func(t *testing.T, c *Codec) {
		data := append(text(frameSize), noise(3, 70<<10)...)
		stored, meta := encode(c, data)
		metas := []string{meta}
		if c.write.Cipher == Age {
			metas = append(metas, "") // age protects an object by itself
		}
		for _, meta := range metas {
			check := func(what string, stored []byte) {
				t.Helper()
				got, _, err := decode(t, c, stored, meta)
				if err == nil && bytes.Equal(got, data) && c.write.Compressed {
					return // a bit that zstd does not use
				}
				if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUndecryptable) || len(got) == len(data) {
					t.Errorf("%s: read %d of %d bytes, %v", what, len(got), len(data), err)
				}
			}
			for _, at := range []int{50, 150, len(stored) / 3, len(stored) / 2, len(stored) - 17, len(stored) - 1} {
				flipped := bytes.Clone(stored)
				flipped[at] ^= 4
				check(fmt.Sprintf("flipped at %d", at), flipped)
				check(fmt.Sprintf("cut at %d", at), stored[:at])
			}
			check("cut at a frame's end", stored[:len(stored)-lengthSize])
			check("extended", append(bytes.Clone(stored), make([]byte, 16)...))
		}
	})
}

func TestMovedObjectIsRefused(t *testing.T) {
	elsewhere := blob.Prefix{}.Key("layers", "team-b", "network", "run-1", "0", "run.log")
	for _, f := range []Format{{Cipher: Age}, {true, Age}} {
		c := newCodec(f)
		stored, meta := encode(c, text(100))
		for _, meta := range []string{meta, ""} {
			if got, _, err := decodeAt(t, c, elsewhere, stored, meta); !errors.Is(err, ErrDamaged) || len(got) > 0 {
				t.Errorf("%s, metadata %q: read %q, %v", f, meta, got, err)
			}
		}
	}
}

func TestEncryptionLeavesNothingToGuessAgainst(t *testing.T) {
	data := []byte("Apply Successful")
	sum := sha256.Sum256(data)
	for _, f := range formats[2:] {
		stored, meta := encode(newCodec(f), data)
		_, again := encode(newCodec(f), data)
		for _, leak := range []string{string(data), string(sum[:]), hex.EncodeToString(sum[:]), base64.RawURLEncoding.EncodeToString(sum[:15])} {
			if strings.Contains(meta+string(stored), leak) {
				t.Errorf("%s leaks %q", f, leak)
			}
		}
		if meta == again {
			t.Errorf("%s: equal content has equal metadata", f)
		}
	}
}

func TestFailedUploadIsNotSealed(t *testing.T) {
	eachFormat(t, func(t *testing.T, c *Codec) {
		// This is the error that net/http gives for a body that was cut off.
		src := io.MultiReader(bytes.NewReader(text(100)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := c.Encode(io.Discard, src, testKey); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %v", err)
		}
	})
}

func TestKeyRotation(t *testing.T) {
	old := newCodec(Format{Cipher: Age})
	stored, meta := encode(old, text(100))
	fresh := must(ParseKeys(must(age.GenerateHybridIdentity()).String()))

	both := must(New(Config{Write: Format{Cipher: Age}, Keys: append(fresh, old.keys...), MaxSize: 1000}))
	if _, h, err := decode(t, both, stored, meta); err != nil || both.IsCurrent(h) || !old.IsCurrent(h) {
		t.Errorf("with both keys: current is %t, %v", both.IsCurrent(h), err)
	}
	onlyFresh := must(New(Config{Keys: fresh, MaxSize: 1000}))
	for _, meta := range []string{meta, ""} {
		if _, _, err := decode(t, onlyFresh, stored, meta); !errors.Is(err, ErrUndecryptable) {
			t.Errorf("without the old key, metadata %q: %v", meta, err)
		}
	}
	stored, meta = encode(both, text(100))
	if _, _, err := decode(t, onlyFresh, stored, meta); err != nil {
		t.Errorf("written with the first key: %v", err)
	}
}

func TestParseKeysNeverQuotesASecret(t *testing.T) {
	identity, _, _ := GenerateKey()
	if keys, err := ParseKeys("# a comment\r\n\r\n  " + identity + " \r\n"); err != nil || len(keys) != 1 {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
	if _, err := ParseKeys("\n" + identity[:len(identity)-1]); err == nil || strings.Contains(err.Error(), identity[20:30]) || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}

func TestSamplePlanShrinksTenfold(t *testing.T) {
	plan := sample("plan.json")
	stored, _ := encode(newCodec(Format{Compressed: true}), plan)
	t.Logf("%d to %d bytes, %.1f times", len(plan), len(stored), float64(len(plan))/float64(len(stored)))
	if len(stored)*10 > len(plan) {
		t.Errorf("%d bytes shrink only to %d", len(plan), len(stored))
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	c := newCodec(Format{Compressed: true})
	stored, meta := encode(c, make([]byte, c.maxSize+1))
	if _, _, err := decode(t, c, stored, ""); !errors.Is(err, ErrDamaged) {
		t.Errorf("past the limit without metadata: %v", err)
	}
	understated := strings.Replace(meta, fmt.Sprint("size=", c.maxSize+1), "size=10", 1)
	if got, _, err := decode(t, c, stored, understated); !errors.Is(err, ErrDamaged) || len(got) > 10 {
		t.Errorf("past the recorded size: %d bytes, %v", len(got), err)
	}
	frame := c.zstd.encoder.EncodeAll(make([]byte, 4*frameSize), nil)
	bomb := appendLength(append(appendLength([]byte(zstdMagic), len(frame)), frame...), 0)
	if _, _, err := decode(t, c, bomb, ""); !errors.Is(err, ErrDamaged) {
		t.Errorf("an oversized frame: %v", err)
	}
}

func TestSkip(t *testing.T) {
	eachFormat(t, func(t *testing.T, c *Codec) {
		data := noise(4, frameSize+1000)
		stored, meta := encode(c, data)
		b := blobtest.NewMemory()
		if err := b.Put(t.Context(), testKey, blob.BytesBody(stored), meta); err != nil {
			t.Fatal(err)
		}
		for _, n := range []int{0, 1, frameSize, len(data) - 1} {
			o := must(c.Open(t.Context(), b, testKey))
			err := o.Skip(t.Context(), int64(n))
			got, readErr := io.ReadAll(o)
			o.Close()
			if err != nil || readErr != nil || !bytes.Equal(got, data[n:]) {
				t.Errorf("after %d bytes: read %d, %v, %v", n, len(got), err, readErr)
			}
		}
	})
}

func TestStockProgramsRecoverObjects(t *testing.T) {
	decrypt := []string{testenv.Tool(t, "age"), "--decrypt", "--identity", keyFile}
	decompress := []string{testenv.Tool(t, "zstd"), "--decompress", "--stdout"}
	for f, pipeline := range map[Format][][]string{
		{Compressed: true}: {decompress},
		{Cipher: Age}:      {decrypt},
		{true, Age}:        {decrypt, decompress},
	} {
		for _, want := range [][]byte{sample("plan.json"), {}} {
			data, _ := encode(newCodec(f), want)
			for _, args := range pipeline {
				cmd := exec.Command(args[0], args[1:]...)
				cmd.Stdin = bytes.NewReader(data)
				var err error
				data, err = cmd.Output()
				if err != nil {
					t.Fatalf("%s: %s: %v", f, filepath.Base(args[0]), err)
				}
			}
			if !bytes.Equal(data, want) {
				t.Errorf("%s: recovered %d of %d bytes", f, len(data), len(want))
			}
		}
	}
}

func FuzzOpen(f *testing.F) {
	data := text(100)
	for _, format := range formats {
		stored, meta := encode(newCodec(format), data)
		f.Add(stored, meta)
		f.Add(stored, "")
	}
	c := newCodec(Format{})
	f.Fuzz(func(t *testing.T, stored []byte, meta string) {
		got, h, err := decode(t, c, stored, meta)
		sum := sha256.Sum256(got)
		switch {
		case err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUndecryptable):
			t.Fatalf("unclassified error: %v", err)
		case err != nil:
		case h.Size != int64(len(got)) || h.SHA256 != nil && !bytes.Equal(h.SHA256, sum[:]):
			t.Fatalf("delivered %d bytes against header %+v", len(got), h)
		case h.Format.Cipher == Age && !bytes.Equal(got, data):
			t.Fatalf("a forged age object was accepted: %q", got)
		}
	})
}
