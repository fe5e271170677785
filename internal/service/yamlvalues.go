package service

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads the parts of the --config file that are not flags. Each
// function names the line of what it refuses.

// A lineError is a mistake at one line of a file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func (e *lineError) Unwrap() error { return e.err }

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &lineError{n.Line, fmt.Errorf(format, args...)}
}

// under names the key that err is about. The innermost line stands, or else n's.
func under(key string, n *yaml.Node, err error) error {
	if inner, ok := errors.AsType[*lineError](err); ok {
		return &lineError{inner.line, fmt.Errorf("%.60s: %w", key, inner.err)}
	}
	return errorAt(n, "%.60s: %w", key, err)
}

// A reader takes in one value. An error without a line gets that of its key.
type reader func(value *yaml.Node) error

// eachItem reads the items of a list.
func eachItem(list *yaml.Node, read reader) error {
	if list.Kind != yaml.SequenceNode {
		return errorAt(list, "it takes a list; start each item with a dash")
	}
	for _, item := range list.Content {
		if err := read(resolved(item)); err != nil {
			return err
		}
	}
	return nil
}

// eachPair reads a mapping, with what `<<` merges into it.
func eachPair(mapping *yaml.Node, read func(key string, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return errorAt(mapping, "write this as `key: value` pairs")
	}
	keys := map[string]*yaml.Node{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if keys[key.Value] != nil {
			return errorAt(key, "%.60s is given twice; keep one", key.Value)
		}
		if key.Kind != yaml.ScalarNode || key.Tag == "!!null" {
			return errorAt(key, "a key must be a plain name")
		}
		keys[key.Value] = key
	}
	var pairs map[string]yaml.Node
	if mapping.Decode(&pairs) != nil {
		return errorAt(mapping, "<< takes the alias of another mapping, in which each key is given once")
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		value := pairs[name]
		at := keys[name]
		if at == nil {
			at = &value
		}
		if err := read(name, resolved(&value)); err != nil {
			return under(name, at, err)
		}
	}
	return nil
}

// fields has a reader for each key that a mapping may have.
type fields map[string]reader

// read refuses an unknown key, and a mapping that lacks one of required.
func (f fields) read(mapping *yaml.Node, required ...string) error {
	missing := slices.Clone(required)
	err := eachPair(mapping, func(key string, value *yaml.Node) error {
		if f[key] == nil {
			return fmt.Errorf("unknown key; the keys here are %s", strings.Join(slices.Sorted(maps.Keys(f)), ", "))
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == key })
		return f[key](value)
	})
	if err == nil && len(missing) > 0 {
		return errorAt(mapping, "this one has no %s; each needs %s", missing[0], strings.Join(required, ", "))
	}
	return err
}

// oneValue reads a single value, as it is spelt, and hands it to take.
func oneValue(take func(string) error) reader {
	return func(n *yaml.Node) error {
		text := n.Value
		switch {
		case n.Kind != yaml.ScalarNode:
			return errorAt(n, "it takes a single value; put it in quotes if it starts with [ or {")
		case n.Tag == "!!null" || text == "":
			return errorAt(n, "it is empty; give a value")
		case strings.TrimSpace(text) != text || strings.ContainsAny(text, "“”‘’"):
			return errorAt(n, "%.60q has curly quotes, or space at one end; type it again", text)
		case n.Tag == "!!bool":
			text = strings.ToLower(text)
		}
		if err := take(text); err != nil {
			return &lineError{n.Line, err}
		}
		return nil
	}
}

// oneOrMore reads a single value or a list of them, and hands each to take.
func oneOrMore(take func(string) error) reader {
	return func(n *yaml.Node) error {
		switch {
		case n.Kind == yaml.ScalarNode:
			return oneValue(take)(n)
		case n.Kind == yaml.MappingNode:
			return errorAt(n, "it takes a value or a list of values")
		case len(n.Content) == 0:
			return errorAt(n, "the list is empty; give a value")
		}
		return eachItem(n, oneValue(take))
	}
}
