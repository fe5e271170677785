package server

import (
	"bufio"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/envelope"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/internal/units"
	"github.com/planstore/planstore/pkg/api"
)

// Burrito's client takes only 200 as success and only 404 as absent.

func (s *Server) burritoPutPlan(r *request) error {
	name, err := artifact.ParseFormat(r.arg("format"))
	if err == nil {
		_, err = s.storeArtifact(r, name)
	}
	return emptyOK(r, err)
}

func (s *Server) burritoPutLog(r *request) error {
	_, err := s.storeArtifact(r, artifact.RunLog)
	return emptyOK(r, err)
}

func (s *Server) burritoPutBundle(r *request) error {
	_, err := s.storeBundle(r, "name")
	return emptyOK(r, err)
}

func emptyOK(r *request, err error) error {
	if err != nil {
		return err
	}
	return r.NoContent(http.StatusOK)
}

func (s *Server) burritoGetPlan(r *request) error {
	name, err := artifact.ParseFormat(r.arg("format"))
	if err != nil {
		return err
	}
	o, id, err := s.burritoOpen(r, name)
	if name == artifact.ShortDiff && errors.Is(err, object.ErrNotFound) {
		return s.refusalLine(r, id, err)
	}
	if err != nil {
		return err
	}
	defer o.Close()
	if err := s.release(r, id, o.Header); err != nil {
		return err
	}
	return s.sendWhole(r, o, binaryType)
}

func (s *Server) burritoGetLog(r *request) error {
	log, err := s.burritoOpenLog(r)
	if err != nil {
		return err
	}
	defer log.Close()
	return s.stream(r, http.StatusOK, jsonType, func(w *bufio.Writer) error { return writeLogLines(w, log) })
}

func (s *Server) burritoOpenLog(r *request) (io.ReadCloser, error) {
	o, id, err := s.burritoOpen(r, artifact.RunLog)
	if errors.Is(err, object.ErrNotFound) && id.Attempt >= 0 {
		return s.core.Logs.Open(r.ctx, id)
	}
	if err != nil {
		return nil, err
	}
	version, whole, err := s.core.Logs.Whole(r.ctx, id)
	if err == nil && (!whole || version != o.Stored.Version) {
		o.Close()
		return s.core.Logs.Open(r.ctx, id)
	}
	if err == nil {
		err = s.core.Objects.Preload(o)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// burritoOpen opens an artifact; an empty attempt means the highest.
func (s *Server) burritoOpen(r *request, name artifact.Name) (o *envelope.Object, id artifact.ID, err error) {
	r.action = "read"
	id.Name = name
	if id.Run, err = s.run(r, toRead(name)...); err != nil {
		return nil, id, err
	}
	r.target = id.Run
	if r.arg("attempt") == "" {
		o, id, err = s.core.Store.OpenHighest(r.ctx, id.Run, name)
	} else if id.Attempt, err = artifact.ParseAttempt(r.arg("attempt")); err == nil {
		o, err = s.core.Objects.Open(r.ctx, id)
	} else {
		return nil, id, err
	}
	if id.Attempt >= 0 {
		r.target = id
	}
	return o, id, err
}

func (s *Server) burritoGetBundle(r *request) error {
	b, err := s.bundle(r, "name", auth.GetBundles)
	if err != nil {
		return err
	}
	if r.Request().Method == http.MethodHead {
		return emptyOK(r, s.core.Objects.Exists(r.ctx, b))
	}
	r.action = "read"
	o, err := s.core.Objects.Open(r.ctx, b)
	if err != nil {
		return err
	}
	defer o.Close()
	return s.sendWhole(r, o, binaryType)
}

const (
	maxEncryptBody   = 16 << 10
	maxEncryptErrors = 100
)

type encryptResult struct {
	Message        string   `json:"message"`
	FilesEncrypted int64    `json:"filesEncrypted"`
	Errors         []string `json:"errors"`
}

// burritoEncrypt is a rewrite of the whole bucket that answers once, at its end.
func (s *Server) burritoEncrypt(r *request) error {
	r.action = "rewrite"
	if err := s.cfg.Policy.Require(r.ctx, r.caller, "", auth.Maintain); err != nil {
		return err
	}
	body := struct {
		EncryptionKey string `json:"encryptionKey"`
		MinAge        string `json:"minAge"`
	}{MinAge: defaultMinAge}
	data, err := io.ReadAll(io.LimitReader(r.body, maxEncryptBody))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, &body) != nil || body.EncryptionKey == "" {
		return badRequest(fmt.Sprintf(`encryptionKey is missing; send {"encryptionKey":"PASSPHRASE"} in at most %d bytes`, maxEncryptBody))
	}
	minAge, err := units.ParseDuration(body.MinAge)
	given, want := sha256.Sum256([]byte(body.EncryptionKey)), sha256.Sum256([]byte(s.cfg.BurritoPassphrase))
	switch {
	case err != nil:
		return badRequest("minAge: " + err.Error())
	case s.cfg.BurritoPassphrase == "":
		return badRequest("the server has no passphrase to compare encryptionKey with; set " + envelope.PassphraseVariable + ", or use `planstore rewrite`")
	case subtle.ConstantTimeCompare(given[:], want[:]) != 1:
		return fmt.Errorf("%w: encryptionKey is wrong; send the value of the server's %s", auth.ErrUnauthenticated, envelope.PassphraseVariable)
	case s.core.Objects.Codec.Format().Cipher == envelope.Clear:
		// A rewrite would decrypt the bucket.
		return badRequest("encryption is not enabled; set datastore.storage.encryption.enabled, restart, and call this again")
	}

	result := encryptResult{Errors: []string{}}
	job := &maintenance.Job{Report: func(e api.Event) {
		if e.Type != api.EventRewrite && len(result.Errors) < maxEncryptErrors {
			result.Errors = append(result.Errors, e.Path+": "+e.Reason)
		}
	}}
	ctx, cancel := s.jobContext(r)
	defer cancel()
	if err := s.core.Maintenance.Rewrite(ctx, job, minAge); err != nil {
		result.Errors = append(result.Errors, "stopped early: "+s.whyStopped(err))
	}
	totals := job.Totals()
	result.FilesEncrypted = totals.Objects
	result.Message = fmt.Sprintf("%d files encrypted, %d left for now, %d failed.", totals.Objects, totals.Skipped, totals.Failed)
	if len(result.Errors) > 0 {
		return r.JSON(http.StatusPartialContent, result)
	}
	return r.JSON(http.StatusOK, result)
}
