package plan

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of the message in tfplan. Terraform and OpenTofu agree on those up
// to 21. One that is not named here is compared as it is.
const (
	fieldVariable     = 2
	fieldChange       = 3
	fieldOutput       = 4
	fieldTarget       = 5
	fieldExclude      = 6
	fieldBackend      = 13
	fieldVersion      = 14
	fieldRelevant     = 15
	fieldReplace      = 16
	fieldMode         = 17
	fieldDrift        = 18
	fieldChecks       = 19
	fieldErrored      = 20
	fieldTimestamp    = 21
	fieldFunction     = 22 // in OpenTofu, the name of an ephemeral variable
	fieldApplyable    = 25
	fieldComplete     = 26
	fieldDeferred     = 27
	fieldEphemeral    = 28
	fieldStateStore   = 29
	fieldActionTarget = 32
)

// WorkspaceDiffers is the reason for plans of two workspaces.
const WorkspaceDiffers = "the workspace differs"

// tfplan reads the plan proper, a protocol buffer, one field at a time.
func (a *archiveReader) tfplan(r io.Reader) error {
	const refreshOnly = "\x02"
	const driftDiffers = "the plans would record different drift"
	in := bufio.NewReader(r)
	var field []byte
	recordsDrift := false
	for {
		number, err := readField(in, &field)
		if err == io.EOF {
			break
		}
		if err != nil {
			return err
		}
		if len(a.facts) > maxFacts {
			return ArchiveError(fmt.Sprintf("is over the limit of %d variables", maxFacts))
		}
		recordsDrift = recordsDrift || number == fieldMode && string(field) == refreshOnly
		if number == fieldDrift {
			a.addField(driftDiffers, number, field)
		} else {
			a.field(number, field)
		}
	}
	if !recordsDrift {
		delete(a.facts, driftDiffers)
	}
	return nil
}

func (a *archiveReader) field(number protowire.Number, field []byte) {
	switch number {
	case fieldOutput, fieldRelevant, fieldChecks, fieldErrored, fieldTimestamp, fieldApplyable, fieldComplete, fieldDeferred:
		// These do not count, or plan.json has them.
	case fieldChange:
		a.change(field)
	case fieldVariable:
		a.addField(variableDiffers(string(member(field, 1))), number, field)
	case fieldBackend, fieldStateStore:
		a.addField(WorkspaceDiffers, number, member(field, 3))
		a.addField("the backend or its settings differ", number, member(field, 1), member(field, 2), member(field, 4))
	case fieldVersion:
		a.addField("the version of the tool differs", number, field)
	case fieldMode:
		a.addField("the planning mode (-destroy or -refresh-only) differs", number, field)
	case fieldTarget, fieldExclude, fieldReplace, fieldActionTarget:
		a.addField("the options -target, -exclude, -replace or -invoke differ", number, field)
	case fieldFunction, fieldEphemeral:
		// The digest of a call's arguments is left out, as they may hold the directory.
		if result := member(field, 2); number == fieldFunction && len(result) == sha256.Size {
			a.addField("a file that the configuration reads, or the result of a provider's function, differs", number, result)
		} else {
			a.addField("the ephemeral variables that are set differ", number, field)
		}
	default:
		a.addField("a part of `plan.bin` that this version does not read differs", number, field)
	}
}

// changesDiffer is a doubt only if the changes in plan.json agree.
const changesDiffer = "the changes in `plan.bin` differ, though those in `plan.json` agree"

// change notes what a resource's change does, so far as that can be read without
// its provider's schema. It is plan.bin that is applied, whatever plan.json says.
func (a *archiveReader) change(field []byte) {
	const (
		address, previous, deposed, provider, details = 13, 14, 7, 8, 9
		action, values, importing                     = 1, 2, 5
		create                                        = "\x01"
	)
	change := member(field, details)
	if member(change, action) == nil && member(change, importing) == nil && member(field, previous) == nil {
		return
	}
	var created []byte
	if string(member(change, action)) == create {
		created = member(change, values)
	}
	a.addField(changesDiffer, fieldChange, member(field, address), member(field, previous), member(field, deposed),
		member(field, provider), member(change, action), member(change, importing), created)
}

func (a *archiveReader) addField(sentence string, number protowire.Number, parts ...[]byte) {
	h := sha256.New()
	for _, p := range parts {
		h.Write(p)
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(p))<<32|uint64(number)))
	}
	a.facts.add(sentence, digest(h.Sum(nil)))
}

// readField reads the next field into content. It returns io.EOF only between fields.
func readField(in *bufio.Reader, content *[]byte) (protowire.Number, error) {
	tag, err := binary.ReadUvarint(in)
	if err != nil {
		return 0, err
	}
	number, kind := protowire.DecodeTag(tag)
	n, err := binary.ReadUvarint(in)
	switch {
	case err != nil, !number.IsValid(), kind != protowire.VarintType && kind != protowire.BytesType:
		return 0, errMalformed
	case kind == protowire.VarintType:
		*content = protowire.AppendVarint((*content)[:0], n)
		return number, nil
	case n > maxField:
		return 0, ArchiveError(fmt.Sprintf("holds a change or variable over the limit of %d MiB", maxField>>20))
	}
	*content = slices.Grow((*content)[:0], int(n))[:n]
	if _, err := io.ReadFull(in, *content); err != nil {
		return 0, errMalformed
	}
	return number, nil
}

// member returns the content of a message's last field with the given number. If
// the message is malformed it returns all of it, so that any difference still counts.
func member(message []byte, want protowire.Number) (content []byte) {
	for rest := message; len(rest) > 0; {
		number, kind, n := protowire.ConsumeField(rest)
		if n < 0 {
			return message
		}
		if number == want {
			_, _, tag := protowire.ConsumeTag(rest)
			content = rest[tag:n]
			if kind == protowire.BytesType {
				content, _ = protowire.ConsumeBytes(content)
			}
		}
		rest = rest[n:]
	}
	return content
}
