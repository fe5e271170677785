package envelope

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/planstore/planstore/internal/blob"
)

const metaVersion = "1"

// Meta returns the metadata to store with the object.
func (e Encoded) Meta(written time.Time) string {
	meta := fmt.Sprintf("v=%s&format=%s&size=%d&time=%d", metaVersion, e.format, e.Size, written.UnixNano())
	if e.sealer == nil {
		return meta + "&sha256=" + hex.EncodeToString(e.SHA256[:])
	}
	// A plain digest would give away a short diff, which is easy to guess.
	sealed := e.sealer.aead.Seal(nil, nil, e.SHA256[:], sealContext(e.key, e.format, e.Size))
	return meta + "&key=" + e.sealer.id + "&sealed=" + base64.RawURLEncoding.EncodeToString(sealed)
}

// Written returns when an object was first uploaded: by its metadata, which
// needs no key, or else by the store.
func Written(info blob.Info) time.Time {
	fields, _ := url.ParseQuery(info.Meta)
	if nanos, err := strconv.ParseInt(fields.Get("time"), 10, 64); err == nil {
		return time.Unix(0, nanos).UTC()
	}
	return info.ModTime.UTC()
}

// parseMeta reads the header of an object that has metadata.
func (c *Codec) parseMeta(key blob.Key, info blob.Info) (Header, error) {
	fields, _ := url.ParseQuery(info.Meta)
	if v := fields.Get("v"); v != metaVersion && v != "" {
		return Header{}, fmt.Errorf("%s %w, or is in format version %.8q from a newer planstore; upgrade this one", key, ErrDamaged, v)
	}
	h := Header{Written: Written(info), Stored: info, keyID: fields.Get("key")}
	size, err := strconv.ParseUint(fields.Get("size"), 10, 62)
	format, known := parseFormat(fields.Get("format"))
	if err != nil || !known {
		return Header{}, damaged(key, "its metadata is unreadable")
	}
	h.Format = format
	h.Size = int64(size)
	if format == (Format{}) && h.Size != info.Size {
		return Header{}, damaged(key, fmt.Sprintf("it holds %d bytes, but %d were uploaded", info.Size, h.Size))
	}

	if format.Cipher == Clear {
		h.SHA256, err = hex.DecodeString(fields.Get("sha256"))
		if err != nil || len(h.SHA256) != sha256.Size {
			return Header{}, damaged(key, "the digest in its metadata is unreadable")
		}
		return h, nil
	}
	sealer := c.findSealer(format.Cipher, h.keyID)
	if sealer == nil {
		return Header{}, c.undecryptable(key, format.Cipher)
	}
	sealed, err := base64.RawURLEncoding.DecodeString(fields.Get("sealed"))
	if err == nil {
		h.SHA256, err = sealer.aead.Open(nil, nil, sealed, sealContext(key, format, h.Size))
	}
	if err != nil {
		return Header{}, damaged(key, "it was copied from another key, or its metadata was altered")
	}
	return h, nil
}

func parseFormat(s string) (Format, bool) {
	for _, cipher := range []Cipher{Clear, Age, Burrito} {
		for _, compressed := range []bool{false, true} {
			if f := (Format{compressed, cipher}); f.String() == s {
				return f, true
			}
		}
	}
	return Format{}, false
}

func (c *Codec) findSealer(cipher Cipher, id string) *sealer {
	if cipher == Burrito && c.passphrase != nil && c.passphrase.sealer.id == id {
		return c.passphrase.sealer
	}
	for _, k := range c.keys {
		if cipher == Age && k.sealer.id == id {
			return k.sealer
		}
	}
	return nil
}

func damaged(key blob.Key, cause string) error {
	return fmt.Errorf("%s %w: %s; upload it again or restore it from a backup", key, ErrDamaged, cause)
}

func (c *Codec) undecryptable(key blob.Key, cipher Cipher) error {
	switch {
	case cipher == Age:
		return fmt.Errorf("%s %w: its age key is not configured; add that key to --encryption-key-file", key, ErrUndecryptable)
	case c.passphrase == nil:
		return fmt.Errorf("%s %w: it looks encrypted by Burrito and the passphrase is missing; set %s",
			key, ErrUndecryptable, PassphraseVariable)
	}
	return fmt.Errorf("%s %w: the passphrase is wrong for it, or it is damaged; set %s to the one it was written with",
		key, ErrUndecryptable, PassphraseVariable)
}

// A sealer encrypts an object's digest for its metadata, under a key derived
// from the secret that encrypts the object. So sizes and digests need no download.
type sealer struct {
	id   string // tells a missing key from a damaged object
	aead cipher.AEAD
}

func newSealer(secret string) (*sealer, error) {
	const keySize, idSize = 32, 4
	derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "planstore metadata v1", keySize+idSize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{id: hex.EncodeToString(derived[keySize:]), aead: aead}, err
}

// sealContext ties a sealed digest to one key, format and size.
func sealContext(key blob.Key, format Format, size int64) []byte {
	return fmt.Appendf(nil, "%s\n%s\n%d", key, format, size)
}
