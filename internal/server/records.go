package server

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/auth"
	"github.com/planstore/planstore/internal/history"
	"github.com/planstore/planstore/internal/object"
	"github.com/planstore/planstore/pkg/api"
)

const (
	// podNameKey is where the review of a pod's token names the pod.
	podNameKey = "authentication.kubernetes.io/pod-name"

	claimHeader = "Planstore-Claim"
	maxClaim    = 128
)

func (s *Server) getRecord(r *request) error {
	run, attempt, err := s.selectAttempt(r, history.Recorded, "record", auth.GetRuns)
	if err != nil {
		return err
	}
	record, err := run.Record(attempt)
	if err != nil {
		return err
	}
	if record == nil {
		return object.NotFound(run.ID(attempt, artifact.Record))
	}
	return r.JSON(http.StatusOK, record)
}

func (s *Server) putRecord(r *request) error {
	w, err := s.newWrite(r, artifact.Record)
	if err != nil {
		return err
	}
	body, err := s.smallBody(r, api.MaxRecord, "a record", "leave some labels out")
	if err != nil {
		return err
	}
	record, err := parseRecord(body, w.ID.Run.Layer())
	if err != nil {
		return err
	}
	record.Actor = r.caller.Job.Actor
	record.Repository = r.caller.Job.Repository
	if pods := r.caller.Extra[podNameKey]; len(pods) > 0 {
		record.Pod = pods[0]
	}
	w.Record = &record
	w.Claim, err = parseClaim(r.Request().Header, record)
	if err != nil {
		return err
	}
	err = s.admit(r, w, func(run *history.Run) (err error) {
		record, err = s.core.Store.PutLoadedRecord(r.ctx, run, w.ID.Attempt, record)
		return err
	})
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, record)
}

// parseClaim returns the text with which a runner asks to begin an attempt alone, if it does.
func parseClaim(h http.Header, record api.Record) (string, error) {
	values := h.Values(claimHeader)
	switch {
	case len(values) == 0:
		return "", nil
	case len(values) > 1 || values[0] == "" || len(values[0]) > maxClaim:
		return "", badRequest(fmt.Sprintf("%s must be given once, as 1 to %d bytes of random text", claimHeader, maxClaim))
	case record.State != api.Running:
		return "", badRequest(claimHeader + " begins an attempt, so the state must be running; send later records without it")
	}
	return values[0], nil
}

// smallBody reads a whole body, with the checks of any upload.
func (s *Server) smallBody(r *request, limit int64, what, advice string) ([]byte, error) {
	tooLarge := &failure{http.StatusRequestEntityTooLarge, api.CodeTooLarge, fmt.Sprintf("%s is at most %d bytes; %s", what, limit, advice)}
	if r.Request().ContentLength > limit {
		return nil, tooLarge
	}
	up, err := s.upload(r)
	if err != nil {
		return nil, err
	}
	// It waits in the spool, so that slow senders hold no more memory than that allows.
	file, err := s.core.Objects.Spool.Create(up.Caller, up.Size)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	digest := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(file, digest), io.LimitReader(up.Body, limit+1), make([]byte, 4<<10))
	switch {
	case err != nil:
		return nil, err
	case size > limit:
		return nil, tooLarge
	case up.SHA256 != nil && !slices.Equal(up.SHA256, digest.Sum(nil)):
		return nil, fmt.Errorf("%w; nothing was stored, so send it again", object.ErrDigestMismatch)
	}
	body := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), body)
	return body, err
}

// parseRecord checks a record, and returns it without what the server sets.
func parseRecord(body []byte, layer artifact.Layer) (api.Record, error) {
	var sent struct {
		api.Record
		Plan *struct {
			Run     string `json:"run"`
			Attempt *int   `json:"attempt"`
		} `json:"plan"`
		By         jsontext.Value `json:"by"`
		Actor      jsontext.Value `json:"actor"`
		Repository jsontext.Value `json:"repository"`
		Pod        jsontext.Value `json:"pod"`
		Started    jsontext.Value `json:"started"`
		Finished   jsontext.Value `json:"finished"`
	}
	err := json.Unmarshal(body, &sent, json.RejectUnknownMembers(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		field := strings.ReplaceAll(string(bad.JSONPointer[1:]), "/", ".")
		if errors.Is(err, json.ErrUnknownName) {
			return api.Record{}, badRequest(fmt.Sprintf("a record has no field %.64q; /openapi.yaml lists those that it has", field))
		}
		return api.Record{}, badRequest(fmt.Sprintf("field %.64q has a value of the wrong type; /openapi.yaml gives the right one", field))
	} else if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return api.Record{}, badRequest(fmt.Sprintf("field %.64q is given twice; give it once", bad.JSONPointer.LastToken()))
	} else if err != nil {
		return api.Record{}, badRequest(`the body is not one JSON object in UTF-8; send one such as {"action":"plan","state":"running"}`)
	}

	record := sent.Record
	if sent.Plan != nil {
		if _, err := layer.Run(sent.Plan.Run); err != nil {
			return record, fmt.Errorf("plan.run: %w", err)
		}
		if attempt := sent.Plan.Attempt; attempt == nil || *attempt < 0 || *attempt > artifact.MaxAttempt {
			return record, badRequest(fmt.Sprintf("plan.attempt is missing or out of range; give a number from 0 to %d", artifact.MaxAttempt))
		}
		record.Plan = &api.PlanSource{Run: sent.Plan.Run, Attempt: *sent.Plan.Attempt}
	}
	for name, digest := range record.SHA256 {
		record.SHA256[name] = strings.ToLower(digest)
	}
	if len(record.SHA256) == 0 {
		record.SHA256 = nil
	}
	if len(record.Labels) == 0 {
		record.Labels = nil
	}
	if err := record.Check(); err != nil {
		return record, badRequest(err.Error())
	}
	return record, nil
}
