package runner

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// maxTFPlan is the most that is read of the member of plan.bin that holds the changes.
	maxTFPlan = 512 << 20
	// The numbers of fields in that member, which is a protocol buffer.
	backendField   = 13
	workspaceField = 3
)

// savedWorkspace returns the workspace that a plan.bin was made in, or nothing
// if it cannot be read, as when OpenTofu has encrypted it.
func savedWorkspace(saved *io.SectionReader) string {
	archive, err := zip.NewReader(saved, saved.Size())
	if err != nil {
		return ""
	}
	member, err := archive.Open("tfplan")
	if err != nil {
		return ""
	}
	defer member.Close()
	message, err := io.ReadAll(io.LimitReader(member, maxTFPlan))
	if err != nil {
		return ""
	}
	return string(protoField(protoField(message, backendField), workspaceField))
}

// protoField returns the string or message that has a number, or nil.
func protoField(message []byte, want protowire.Number) []byte {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return value
		}
		message = message[size:]
	}
}

// unordered matches the lists that the tools print in no fixed order.
var unordered = regexp.MustCompile(`^/(relevant_attributes|checks|checks/\d+/instances|resource_changes/\d+/change/replace_paths)$`)

// unorderedDepth is that of the deepest of them.
const unorderedDepth = 5

// differingSections names the top-level members in which two plan.json files
// differ. Spacing, the order of members and the encoding do not count.
func differingSections(a, b io.Reader) ([]string, error) {
	first, err := sectionDigests(a)
	if err != nil {
		return nil, err
	}
	second, err := sectionDigests(b)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(first)
	maps.Copy(all, second)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return bytes.Equal(first[name], second[name]) }), nil
}

func sectionDigests(r io.Reader) (map[string][]byte, error) {
	in := jsontext.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if in.PeekKind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	sections, err := memberDigests(in)
	if err != nil {
		return nil, err
	}
	if _, err := in.ReadToken(); err != io.EOF {
		return nil, errors.New("something follows the plan")
	}
	return sections, nil
}

// memberDigests reads an object.
func memberDigests(in *jsontext.Decoder) (map[string][]byte, error) {
	if _, err := in.ReadToken(); err != nil {
		return nil, err
	}
	members := map[string][]byte{}
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if members[name], err = valueDigest(in); err != nil {
			return nil, err
		}
	}
	_, err := in.ReadToken()
	return members, err
}

// valueDigest reads any value. The decoder limits how deep it may be.
func valueDigest(in *jsontext.Decoder) ([]byte, error) {
	hash := sha256.New()
	kind := in.PeekKind()
	hash.Write([]byte{byte(kind)})
	if kind == '{' {
		members, err := memberDigests(in)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			fmt.Fprintf(hash, "%q%s", name, members[name])
		}
		return hash.Sum(nil), err
	}
	token, err := in.ReadToken()
	if err != nil {
		return nil, err
	}
	if kind != '[' {
		hash.Write([]byte(token.String()))
		return hash.Sum(nil), nil
	}
	anyOrder := in.StackDepth() <= unorderedDepth && unordered.MatchString(string(in.StackPointer()))
	var elements [][]byte
	for in.PeekKind() != ']' {
		element, err := valueDigest(in)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	if anyOrder {
		slices.SortFunc(elements, bytes.Compare)
	}
	hash.Write(bytes.Join(elements, nil))
	_, err = in.ReadToken()
	return hash.Sum(nil), err
}
