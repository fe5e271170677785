package gcs

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"

	"github.com/planstore/planstore/internal/blob"
)

var errOddNotFound = errors.New("the store answered 404, which its listing does not bear out")

// explain translates the error of a call on key. A missing bucket, or a proxy on
// the way, answers 404 too, so that becomes ifAbsent only once a listing agrees.
func (b *Bucket) explain(ctx context.Context, key blob.Key, err, ifAbsent error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	notFound := errors.Is(err, storage.ErrObjectNotExist) || answered && answer.Code == http.StatusNotFound
	if !notFound {
		return translate(err)
	}
	found, _, err := b.list(ctx, storage.Query{Prefix: key.String()}, 1)
	if err != nil {
		return err
	}
	if len(found) > 0 && found[0].Name == key.String() {
		return errOddNotFound
	}
	return ifAbsent
}

func translate(err error) error {
	if byTokenService, ok := errors.AsType[*blob.Refusal](err); ok {
		return byTokenService
	}
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return blob.Redact(err)
	}
	r := blob.NewRefusal(answer.Code, "")
	if len(answer.Errors) > 0 {
		r.Code = answer.Errors[0].Reason
	}
	switch {
	case errors.Is(err, storage.ErrBucketNotExist) && answer.Message != "": // not a proxy's bare 404
		return r.Means(blob.ErrNoBucket, "")
	case answer.Code == http.StatusBadRequest && strings.Contains(strings.ToUpper(answer.Message), "CRC32C"):
		return r.Means(nil, "the upload was damaged on the way")
	case r.Code == "rateLimitExceeded", r.Code == "userRateLimitExceeded":
		return r.Means(nil, "")
	}
	return r
}
