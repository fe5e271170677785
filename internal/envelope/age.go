package envelope

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/planstore/planstore/internal/blob"
)

// age has no associated data, so an extra stanza in its header binds an object
// to its key. The header is authenticated, and the age program ignores stanzas
// that it does not know.
const (
	stanzaType = "planstore"
	ageMagic   = "age-encryption.org/v1\n-> " + stanzaType + " "
)

// A Key is an age identity.
type Key struct {
	identity  age.Identity
	recipient age.Recipient
	sealer    *sealer
}

// GenerateKey returns a new identity and its public key, as age writes them.
func GenerateKey() (identity, public string, err error) {
	id, err := age.GenerateX25519Identity()
	if err != nil {
		return "", "", err
	}
	return id.String(), id.Recipient().String(), nil
}

// ParseKeys reads age identities, one a line. Its errors never quote the text.
func ParseKeys(text string) ([]Key, error) {
	var keys []Key
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		var key Key
		var secret string
		if id, err := age.ParseX25519Identity(line); err == nil {
			key = Key{identity: id, recipient: id.Recipient()}
			secret = id.String()
		} else if id, err := age.ParseHybridIdentity(line); err == nil {
			key = Key{identity: id, recipient: id.Recipient()}
			secret = id.String()
		} else {
			return nil, fmt.Errorf("line %d is not an age identity (AGE-SECRET-KEY-…); `planstore keygen` prints one", i+1)
		}
		var err error
		key.sealer, err = newSealer(secret)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no age identity; `planstore keygen` prints one")
	}
	return keys, nil
}

func bindingArgs(key blob.Key, compressed bool) []string {
	place := sha256.Sum256([]byte(key.String()))
	return []string{"v1", Format{Compressed: compressed}.String(), hex.EncodeToString(place[:])}
}

func (k Key) encrypt(dst io.Writer, key blob.Key, compressed bool) (io.WriteCloser, error) {
	return age.Encrypt(dst, boundRecipient{k.recipient, bindingArgs(key, compressed)})
}

type boundRecipient struct {
	age.Recipient
	args []string
}

func (r boundRecipient) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	stanzas, err := r.Recipient.Wrap(fileKey)
	return append([]*age.Stanza{{Type: stanzaType, Args: r.args}}, stanzas...), err
}

var (
	errMoved    = errors.New("it was encrypted for another key of the bucket, and copied here")
	errNoAgeKey = errors.New("no key matches")
)

func (c *Codec) decryptAge(src io.Reader, key blob.Key, compressed bool) (io.Reader, error) {
	return age.Decrypt(src, boundIdentity{c.keys, bindingArgs(key, compressed)})
}

type boundIdentity struct {
	keys []Key
	args []string
}

func (b boundIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if len(stanzas) != 2 || stanzas[0].Type != stanzaType || !slices.Equal(stanzas[0].Args, b.args) {
		return nil, errMoved
	}
	for _, k := range b.keys {
		if fileKey, err := k.identity.Unwrap(stanzas[1:]); !errors.Is(err, age.ErrIncorrectIdentity) {
			return fileKey, err
		}
	}
	return nil, errNoAgeKey
}
