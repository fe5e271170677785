package service

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planstore/planstore/internal/auth"
)

// Where Burrito's chart mounts its configuration, and the certificate within it.
const (
	burritoDir  = "/etc/burrito"
	burritoCert = "tls/tls.crt"
	burritoKey  = "tls/tls.key"
)

// loadBurrito takes from Burrito's settings what ours leave unset, and reports
// whether they ask for its encryption. Its service accounts are added to ours.
func (s *Settings) loadBurrito() (encrypt bool, err error) {
	root, err := readYAML(s.burritoConfig)
	if err != nil {
		return false, err
	}
	b := &burritoConfig{root: root}
	if !s.isSet("listen") {
		s.listen = cmp.Or(b.text("datastore.addr"), ":8080")
		if err := checkAddress("datastore.addr", s.listen); err != nil {
			return false, err
		}
	}
	if b.flag("datastore.tls") && !s.isSet("tls-cert") && !s.isSet("tls-key") {
		dir := burritoDir
		if _, err := os.Stat(filepath.Join(dir, burritoCert)); err != nil {
			dir = filepath.Dir(s.burritoConfig) // a copy of that directory, as when trying it out
		}
		s.tlsCert, s.tlsKey = filepath.Join(dir, burritoCert), filepath.Join(dir, burritoKey)
	}
	if !s.isSet("shared-repositories") {
		s.shared = []string{auth.Any} // a layer's repository may be in any namespace
	}
	encrypt = b.flag("datastore.storage.encryption.enabled")
	err = s.loadBurritoAccounts(b)
	if err == nil && !s.isSet("storage") {
		err = s.loadBurritoStorage(b)
	}
	return encrypt, cmp.Or(b.err, err)
}

func (s *Settings) loadBurritoAccounts(b *burritoConfig) error {
	home := cmp.Or(b.text("controller.mainNamespace"), "burrito-system")
	for _, text := range b.list("datastore.serviceAccounts") {
		account, err := auth.ParseAccount(text)
		switch {
		case err != nil:
			return fmt.Errorf("datastore.serviceAccounts: %w", err)
		case account.Namespace == auth.Any:
			return fmt.Errorf("datastore.serviceAccounts: Burrito has no wildcard, so %q matches nobody there; use --tenant for that", text)
		case account.Namespace == home && (account.Name == "burrito-controllers" || account.Name == "burrito-server"):
			s.admins = append(s.admins, text)
		default:
			s.tenants = append(s.tenants, text)
		}
	}
	return nil
}

// loadBurritoStorage picks a store in Burrito's own order.
func (s *Settings) loadBurritoStorage(b *burritoConfig) error {
	const prefix = "datastore.storage."
	account, container := b.text(prefix+"azure.storageAccount"), b.text(prefix+"azure.container")
	gcs, s3 := b.text(prefix+"gcs.bucket"), b.text(prefix+"s3.bucket")
	switch {
	case account != "" && container == "":
		return errors.New(prefix + "azure.container is empty though storageAccount is set; name the container")
	case container != "":
		s.storage = "azblob://" + container
		if account != "" {
			s.storage += "?account=" + url.QueryEscape(account)
		}
	case gcs != "":
		s.storage = "gs://" + gcs
	case s3 != "":
		s.storage = fmt.Sprintf("s3://%s?path-style=%t", s3, b.flag(prefix+"s3.usePathStyle"))
	case b.flag(prefix + "mock"):
		s.mockStorage = true
		return nil
	default:
		return errors.New("datastore.storage names no store; set s3.bucket, gcs.bucket or azure.container there, or give --storage")
	}
	if _, err := parseLocation(s.storage); err != nil {
		return errors.New("datastore.storage: the bucket or container is not a plain name; give only the name, or use --storage")
	}
	return nil
}

// burritoConfig looks keys up as Burrito does: a variable beats the file, and
// letter case does not matter. It keeps the first error.
type burritoConfig struct {
	root *yaml.Node
	err  error
}

func (b *burritoConfig) lookUp(key string) *yaml.Node {
	variable := "BURRITO_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	if value := os.Getenv(variable); value != "" {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	}
	node := b.root
	for name := range strings.SplitSeq(key, ".") {
		var children map[string]yaml.Node
		if node.Decode(&children) != nil {
			b.fail(key, "the section that holds it is not a mapping with distinct keys")
		}
		node = nil
		for childName, child := range children {
			if strings.EqualFold(childName, name) {
				node = resolved(&child)
			}
		}
		if node == nil || node.Tag == "!!null" {
			return &yaml.Node{Kind: yaml.ScalarNode}
		}
	}
	return node
}

func (b *burritoConfig) fail(key, problem string) {
	b.err = cmp.Or(b.err, fmt.Errorf("%s: %s; correct it, or its BURRITO_ variable", key, problem))
}

func (b *burritoConfig) text(key string) string {
	node := b.lookUp(key)
	if node.Kind != yaml.ScalarNode {
		b.fail(key, "it is not a single value")
	}
	return strings.TrimSpace(node.Value)
}

func (b *burritoConfig) flag(key string) bool {
	value, err := strconv.ParseBool(cmp.Or(b.text(key), "false"))
	if err != nil {
		b.fail(key, "it is not true or false")
	}
	return value
}

func (b *burritoConfig) list(key string) (items []string) {
	node := b.lookUp(key)
	if node.Kind == yaml.ScalarNode {
		return strings.FieldsFunc(node.Value, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	}
	if node.Decode(&items) != nil {
		b.fail(key, "it is not a list of strings")
	}
	return items
}
