package server

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

// storeArtifact takes an upload on either route set.
func (s *Server) storeArtifact(r *request, name artifact.Name) (api.Receipt, error) {
	w, err := s.newWrite(r, name)
	if err != nil {
		return api.Receipt{}, err
	}
	up, err := s.upload(r)
	if err != nil {
		return api.Receipt{}, err
	}
	staged, err := s.core.Objects.Stage(w.ID.Key(), up)
	if err != nil {
		return api.Receipt{}, err
	}
	defer staged.Close()
	w.SHA256 = staged.SHA256[:]
	return staged.Receipt(), s.admit(r, w, func(*history.Run) error {
		_, err := s.core.Store.PutStaged(r.ctx, w.ID, staged)
		return err
	})
}

func (s *Server) storeBundle(r *request, repositoryParam string) (api.Receipt, error) {
	r.action = "write"
	b, err := s.bundle(r, repositoryParam, auth.CreateBundles)
	if err != nil {
		return api.Receipt{}, err
	}
	up, err := s.upload(r)
	if err != nil {
		return api.Receipt{}, err
	}
	return s.core.Store.PutBundle(r.ctx, b, up)
}

// upload checks a PUT's headers, before any of its body is read.
func (s *Server) upload(r *request) (object.Upload, error) {
	req := r.Request()
	up := object.Upload{Body: r.body, Size: req.ContentLength, Caller: r.caller.Name}
	if err := refusePreconditions(req); err != nil {
		return up, err
	}
	if req.ContentLength > s.cfg.MaxArtifactSize {
		return up, tooLarge(s.cfg.MaxArtifactSize)
	}
	if _, late := req.Trailer["Content-Digest"]; late {
		return up, badRequest("Content-Digest is announced as a trailer; send it as a header")
	}
	sum256, sum512, err := announcedDigests(req.Header)
	if err != nil {
		return up, err
	}
	if sum512 != nil {
		up.Body = &checkedBody{up.Body, "SHA-512", sha512.New(), sum512}
	}
	switch coding := strings.ToLower(strings.Join(req.Header.Values("Content-Encoding"), ", ")); coding {
	case "", "identity":
		up.SHA256 = sum256
	case "gzip", "x-gzip":
		if sum256 != nil {
			up.Body = &checkedBody{up.Body, "SHA-256", sha256.New(), sum256}
		}
		up.Body = &gunzippedBody{body: up.Body, limit: s.cfg.MaxArtifactSize}
		up.Size = -1
	default:
		r.Response().Header().Set("Accept-Encoding", "gzip")
		return up, &failure{http.StatusUnsupportedMediaType, api.CodeBadEncoding, fmt.Sprintf(
			"Content-Encoding %.40q is not supported; send the body as it is, or with gzip", coding)}
	}
	return up, nil
}

// announcedDigests reads both digest fields. With no ranges on a PUT they mean
// the same: the bytes as sent, before any Content-Encoding is undone.
func announcedDigests(h http.Header) (sum256, sum512 []byte, err error) {
	fields := append(h.Values("Content-Digest"), h.Values("Repr-Digest")...)
	field := strings.Join(fields, ",")
	sum256, sum512, ok := parseDigests(field)
	if !ok && len(fields) > 0 {
		return nil, nil, &artifact.InvalidError{Param: "Content-Digest", Value: field, Rule: "must be sha-256=:BASE64: or sha-512=:BASE64: (RFC 9530)"}
	}
	return sum256, sum512, nil
}

// refusePreconditions keeps a caller from believing that a write was conditional or partial.
func refusePreconditions(req *http.Request) error {
	for _, name := range []string{"If-Match", "If-None-Match", "If-Unmodified-Since", "If-Modified-Since", "If-Range", "Content-Range"} {
		if _, present := req.Header[name]; present {
			return &failure{http.StatusBadRequest, api.CodePrecondition, fmt.Sprintf(
				"%s is not supported on %s, since not every store can honour it; send the request without it", name, req.Method)}
		}
	}
	return nil
}

// parseDigests reads the algorithms that it knows from a digest field. It
// reports false unless there is one, and they are well formed and agree.
func parseDigests(field string) (sum256, sum512 []byte, ok bool) {
	for member := range strings.SplitSeq(field, ",") {
		algorithm, value, _ := strings.Cut(strings.TrimSpace(member), "=")
		value, _, _ = strings.Cut(value, ";")
		into, size := &sum256, sha256.Size
		algorithm = strings.ToLower(algorithm)
		if algorithm == "sha-512" {
			into, size = &sum512, sha512.Size
		} else if algorithm != "sha-256" {
			continue
		}
		encoded, opened := strings.CutPrefix(value, ":")
		encoded, closed := strings.CutSuffix(encoded, ":")
		sum, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if !opened || !closed || err != nil || len(sum) != size || *into != nil && !bytes.Equal(*into, sum) {
			return nil, nil, false
		}
		*into = sum
	}
	return sum256, sum512, sum256 != nil || sum512 != nil
}

// A checkedBody fails at its end unless it has the wanted digest.
type checkedBody struct {
	body      io.Reader
	algorithm string
	hash      hash.Hash
	want      []byte
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.hash.Write(p[:n])
	if err == io.EOF && !bytes.Equal(b.hash.Sum(nil), b.want) {
		return n, fmt.Errorf("%w: its %s differs; nothing was stored, so send it again", object.ErrDigestMismatch, b.algorithm)
	}
	return n, err
}

// A gunzippedBody undoes gzip, and fails once that gives more than limit bytes.
type gunzippedBody struct {
	body        io.Reader
	decoder     *gzip.Reader
	read, limit int64
}

func (b *gunzippedBody) Read(p []byte) (n int, err error) {
	if b.decoder == nil {
		if b.decoder, err = gzip.NewReader(b.body); err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
	}
	if err == nil {
		n, err = b.decoder.Read(p)
	}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	b.read += int64(n)
	switch {
	case b.read > b.limit:
		return 0, tooLarge(b.limit)
	case corrupt, errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, badRequest(fmt.Sprintf("the body is not whole gzip (%v), and nothing was stored; correct it, or leave out Content-Encoding", err))
	}
	return n, err
}
