package plan

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The limits on a plan.bin that docs/plans.md states.
const (
	// MaxArchive is the largest that is compared. It is held in memory, since it
	// must not reach a disk in clear.
	MaxArchive  = 64 << 20
	maxEntries  = 20_000
	maxInflated = 256 << 20 // the entries that are read, together
	maxManifest = 8 << 20   // modules.json
	maxField    = 32 << 20  // one change or variable in tfplan
)

// An Archive holds digests of what a plan.bin says that its apply depends on:
// the configuration, the lock file, the backend and the planning options.
type Archive struct{ facts facts }

// Against returns a sentence for each thing in which two archives differ.
func (a *Archive) Against(other *Archive) []string { return a.facts.against(other.facts) }

// An ArchiveError says why a plan.bin cannot be read, in words that follow its
// name. It never quotes the file.
type ArchiveError string

func (e ArchiveError) Error() string { return string(e) }

const errMalformed ArchiveError = "is not a plan file that this version can read"

// ReadArchive reads a plan.bin, which it does not trust. Its error is an
// ArchiveError, or the context's.
func ReadArchive(ctx context.Context, file []byte) (*Archive, error) {
	a := &archiveReader{ctx: ctx, facts: facts{}, room: maxInflated}
	err := a.read(file)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if known, ok := errors.AsType[ArchiveError](err); ok {
		return nil, known
	}
	if err != nil {
		return nil, errMalformed
	}
	return &Archive{a.facts}, nil
}

type archiveReader struct {
	ctx   context.Context
	facts facts
	room  uint64 // for inflated bytes
}

func (a *archiveReader) read(file []byte) error {
	if bytes.HasPrefix(file, []byte("{")) && bytes.Contains(file, []byte(`"encrypted_data"`)) {
		return ArchiveError("is encrypted by OpenTofu")
	}
	// Each entry has this signature, and zip.NewReader would hold them all.
	if bytes.Count(file, []byte("PK\x01\x02")) > maxEntries {
		return ArchiveError(fmt.Sprintf("is over the limit of %d entries", maxEntries))
	}
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, f := range archive.File {
		if seen[f.Name] {
			return errMalformed // the tool would use only one of the two
		}
		seen[f.Name] = true
		if err := a.entry(f); err != nil {
			return err
		}
	}
	if !seen["tfplan"] {
		return errMalformed
	}
	return nil
}

func (a *archiveReader) entry(f *zip.File) error {
	if f.Name == "tfstate" || f.Name == "tfstate-prev" {
		return nil // plan.json has what matters of the states
	}
	// Package zip fails an entry that inflates to more than it declares.
	if f.UncompressedSize64 > a.room {
		return ArchiveError(fmt.Sprintf("inflates to over the limit of %d MiB", maxInflated>>20))
	}
	a.room -= f.UncompressedSize64
	inflated, err := f.Open()
	if err != nil {
		return err
	}
	defer inflated.Close()
	r := &sourceReader{ctx: a.ctx, r: inflated}
	switch f.Name {
	case "tfplan":
		return a.tfplan(r)
	case "tfconfig/modules.json":
		return a.modules(r)
	}
	h := sha256.New()
	fmt.Fprintf(h, "%q", f.Name) // the sentence may have only the start of it
	if _, err := io.Copy(h, r); err != nil {
		return err
	}
	a.facts.add(entryName(f.Name)+" differs", digest(h.Sum(nil)))
	return nil
}

// entryName words the name of an entry such as tfconfig/m-net.subnets/main.tf.
func entryName(name string) string {
	inModule, ok := strings.CutPrefix(name, "tfconfig/m-")
	if !ok {
		return code(name)
	}
	key, file, _ := strings.Cut(inModule, "/")
	if key == "" {
		return code(file)
	}
	return code(file) + " of " + moduleName(key)
}

func moduleName(key string) string { return code("module." + strings.ReplaceAll(key, ".", ".module.")) }

// modules leaves out where each module was installed, which TF_DATA_DIR decides.
// Its source and version stand for the scripts and templates that are not in the archive.
func (a *archiveReader) modules(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(r, maxManifest+1))
	if err != nil {
		return err
	}
	if len(text) > maxManifest || bytes.Count(text, []byte(",")) > 4*maxEntries {
		return ArchiveError(fmt.Sprintf("lists modules beyond the limit of %d entries or %d MiB", maxEntries, maxManifest>>20))
	}
	var modules []struct{ Key, Source, Version string }
	if err := json.Unmarshal(text, &modules); err != nil {
		return err
	}
	for _, m := range modules {
		if m.Key != "" {
			a.facts.add("the source or version of "+moduleName(m.Key)+" differs", sha256.Sum256(fmt.Appendf(nil, "%q", m)))
		}
	}
	return nil
}
