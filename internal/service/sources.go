package service

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextFile bounds the configuration and key files.
const maxTextFile = 1 << 20

// variableOf returns the environment variable that stands for a flag.
func variableOf(flag string) string {
	return "PLANSTORE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// loadEnvironment ignores unknown variables: Kubernetes sets PLANSTORE_PORT and
// others for a Service of that name. An empty one counts as unset.
func (s *Settings) loadEnvironment() (err error) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		if value := strings.TrimSpace(os.Getenv(variableOf(f.Name))); value != "" && !f.Changed && err == nil {
			if err = set(f, value); err != nil {
				err = fmt.Errorf("%s: %w", variableOf(f.Name), err)
			}
		}
	})
	return err
}

func set(f *pflag.Flag, value string) error {
	f.Changed = true
	if err := f.Value.Set(value); err != nil {
		return ExplainValue(f, value, err)
	}
	return nil
}

// ExplainValue words err, with which f refused value, for a user. The flag
// types of pflag itself name the function that failed and not the rule.
func ExplainValue(f *pflag.Flag, value string, err error) error {
	if wanted, ok := map[string]string{
		"bool":     "true or false",
		"int":      "a whole number",
		"uint":     "a whole number, 0 or more",
		"duration": "a duration such as 30s or 5m",
	}[f.Value.Type()]; ok {
		return fmt.Errorf("%.40q is not %s", value, wanted)
	}
	return err
}

// sections are the keys of the --config file that are not flags.
func (s *Settings) sections() fields {
	return fields{
		"grants":  s.readGrants,
		"protect": s.readProtect,
	}
}

func (s *Settings) loadFile() error {
	root, err := readYAML(s.config)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for i := 0; i < len(root.Content); i += 2 {
		key := root.Content[i]
		value := resolved(root.Content[i+1])
		read := s.readerOf(key.Value)
		switch {
		case read == nil:
			return errorAt(key, "unknown key %.60q; the keys are %s and the flags of `planstore serve --help`, such as max-artifact-size",
				key.Value, strings.Join(slices.Sorted(maps.Keys(s.sections())), ", "))
		case seen[key.Value]:
			return errorAt(key, "%s is given twice; keep one", key.Value)
		case value.Tag != "!!null":
			if err := read(value); err != nil {
				return under(key.Value, key, err)
			}
		}
		seen[key.Value] = true
	}
	return nil
}

// readerOf returns nil for a key that the file may not have.
func (s *Settings) readerOf(key string) reader {
	f := s.flags.Lookup(key)
	switch {
	case f == nil || f.Name == "config":
		return s.sections()[key]
	case f.Changed:
		return func(*yaml.Node) error { return nil }
	}
	return func(value *yaml.Node) error { return setFromYAML(f, value) }
}

func setFromYAML(f *pflag.Flag, value *yaml.Node) error {
	var flag bool
	if f.Value.Type() == "bool" && value.Decode(&flag) == nil { // which also takes yes, no, on and off
		return set(f, fmt.Sprint(flag))
	}
	if value.Kind == yaml.ScalarNode {
		return set(f, value.Value)
	}
	list, repeats := f.Value.(pflag.SliceValue)
	if !repeats {
		return errors.New("it takes a single value; put it in quotes if it starts with [ or {")
	}
	var items []string
	if value.Decode(&items) != nil {
		return errors.New("it takes a list of strings")
	}
	f.Changed = true
	return list.Replace(items)
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// readYAML returns the mapping at the top of a file, which is empty for an empty file.
func readYAML(path string) (*yaml.Node, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w; correct the YAML (indent with spaces, and quote a value that starts with *)", err)
		}
		switch top := document.Content[0]; {
		case top.Tag == "!!null":
		case top.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: write the settings as `key: value` lines", top.Line)
		case len(root.Content) > 0:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; merge it into the first", top.Line)
		default:
			root = top
		}
	}
}

// readText reads a file that a person saved, with or without a BOM, in UTF-8 or UTF-16.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	var text []byte
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxTextFile+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w; give the path of a readable file", pathErr.Err)
	}
	if len(text) > maxTextFile {
		return nil, fmt.Errorf("it is over %d bytes; check that it is the right file", maxTextFile)
	}
	return text, err
}
