package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/planstore/planstore/internal/blob"
)

var errNotS3 = errors.New("the answer did not come from an S3 store; check the endpoint")

// Put implements [blob.Bucket].
func (b *Bucket) Put(ctx context.Context, key blob.Key, body blob.Body, meta string) error {
	in := &s3.PutObjectInput{Bucket: &b.name, Key: aws.String(key.String()), ContentLength: &body.Size}
	if meta != "" {
		in.Metadata = map[string]string{blob.MetaField(meta): meta}
	}
	err := b.put(ctx, in, body, b.needsMD5.Load())
	// A bucket with Object Lock refuses an upload without Content-MD5, in words that
	// differ between stores. Other buckets are spared a second pass over each body.
	if r, ok := errors.AsType[*blob.Refusal](err); ok && r.Status == http.StatusBadRequest && errors.Is(r, blob.ErrRejected) && in.ContentMD5 == nil {
		if err = b.put(ctx, in, body, true); err == nil {
			b.needsMD5.Store(true)
		}
	}
	return err
}

func (b *Bucket) put(ctx context.Context, in *s3.PutObjectInput, body blob.Body, withMD5 bool) error {
	if withMD5 {
		sum := md5.New()
		if _, err := io.CopyN(sum, body.Reader(), body.Size); err != nil {
			return fmt.Errorf("reading the body: %w", err)
		}
		in.ContentMD5 = aws.String(base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	}
	in.Body = body.Reader()
	out, err := b.client.PutObject(ctx, in, s3.WithAPIOptions(signPayload(body)))
	if err != nil {
		return translate(err)
	}
	if out.ETag == nil {
		return errNotS3
	}
	return nil
}

// signPayload has the store check the digest that we already have. Left alone,
// the SDK would hash the body again over HTTP, and not at all over HTTPS.
func signPayload(body blob.Body) func(*middleware.Stack) error {
	set := middleware.InitializeMiddlewareFunc("KnownPayloadHash", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		return next.HandleInitialize(v4.SetPayloadHash(ctx, hex.EncodeToString(body.SHA256[:])), in)
	})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(set, middleware.After) }
}

// Get implements [blob.Bucket].
func (b *Bucket) Get(ctx context.Context, key blob.Key, offset int64) (io.ReadCloser, blob.Info, error) {
	in := &s3.GetObjectInput{Bucket: &b.name, Key: aws.String(key.String())}
	if offset != 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-", offset))
	}
	out, err := b.client.GetObject(ctx, in)
	if err != nil {
		return nil, blob.Info{}, translate(err)
	}
	size, err := blob.WholeSize(offset, out.ContentLength, out.ContentRange)
	if out.ETag == nil && out.LastModified == nil {
		err = errNotS3
	}
	if isFolder(out.ContentLength, out.ETag) {
		err = blob.ErrNotFound
	}
	if err != nil {
		out.Body.Close()
		return nil, blob.Info{}, err
	}
	return out.Body, info(&size, out.LastModified, out.ETag, out.Metadata), nil
}

// Stat implements [blob.Bucket].
func (b *Bucket) Stat(ctx context.Context, key blob.Key) (blob.Info, error) {
	out, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: aws.String(key.String())})
	if err == nil {
		if isFolder(out.ContentLength, out.ETag) {
			return blob.Info{}, blob.ErrNotFound
		}
		if out.ETag == nil && out.LastModified == nil {
			return blob.Info{}, errNotS3
		}
		return info(out.ContentLength, out.LastModified, out.ETag, out.Metadata), nil
	}
	err = translate(err)
	if r, ok := errors.AsType[*blob.Refusal](err); !ok || r.Status != http.StatusNotFound || r.Kind != nil {
		return blob.Info{}, err
	}
	// An answer to HEAD has no body to say what is missing. One to GET has.
	body, found, err := b.Get(ctx, key, 0)
	if err != nil {
		return blob.Info{}, err
	}
	body.Close()
	return found, nil
}

// isFolder spots SeaweedFS answering for a folder as if it were an object.
func isFolder(size *int64, etag *string) bool {
	return aws.ToInt64(size) == 0 && aws.ToString(etag) == `""`
}

func info(size *int64, modified *time.Time, etag *string, meta map[string]string) blob.Info {
	return blob.Info{
		Size:    aws.ToInt64(size),
		ModTime: aws.ToTime(modified),
		Version: strings.Trim(aws.ToString(etag), `"`),
		Meta:    blob.MetaFrom(func(name string) string { return meta[name] }),
	}
}

// Delete implements [blob.Bucket].
func (b *Bucket) Delete(ctx context.Context, key blob.Key) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String(key.String())})
	if err == nil {
		return nil
	}
	err = translate(err)
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return err
}

func translate(err error) error {
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || answer.HTTPStatusCode() < 300 {
		return blob.Redact(err)
	}
	code := answer.Response.Header.Get("X-Minio-Error-Code") // sent even to HEAD
	if api, ok := errors.AsType[smithy.APIError](err); ok && code == "" {
		code = api.ErrorCode()
	}
	r := blob.NewRefusal(answer.HTTPStatusCode(), code)
	if code == "RequestTimeTooSkewed" || errors.Is(r, blob.ErrDenied) && skewed(answer.Response.Response) {
		// The SDK has learnt the store's time from this answer, and signs the next try with it.
		return r.Means(nil, "set this machine's clock")
	}
	switch code {
	case "NoSuchKey":
		return r.Means(blob.ErrNotFound, "")
	case "NoSuchBucket":
		return r.Means(blob.ErrNoBucket, "")
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded", "XMinioStorageFull":
		return r.Means(blob.ErrFull, "")
	case "ExpiredToken", "ExpiredTokenException", "InvalidToken", "InvalidIdentityToken":
		return r.Means(blob.ErrDenied, "")
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return r.Means(blob.ErrRejected, "set region= in the storage URL to the bucket's region")
	case "RequestTimeout", "IncompleteBody", "BadDigest", "InvalidDigest", "XAmzContentSHA256Mismatch", "Throttling", "ThrottlingException", "IDPCommunicationError":
		return r.Means(nil, "")
	}
	return r
}

// skewed reports whether a request was signed for a time far from the store's.
// The answer to a HEAD has no body in which to say so.
func skewed(res *http.Response) bool {
	const tolerance = 5 * time.Minute
	if res.Request == nil {
		return false
	}
	signed, signedErr := time.Parse("20060102T150405Z", res.Request.Header.Get("X-Amz-Date"))
	now, nowErr := http.ParseTime(res.Header.Get("Date"))
	return signedErr == nil && nowErr == nil && now.Sub(signed).Abs() > tolerance
}
