package s3

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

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
	in := &s3.PutObjectInput{Bucket: &b.name, Key: aws.String(key.String()), Body: body.Reader(), ContentLength: &body.Size}
	if meta != "" {
		in.Metadata = map[string]string{blob.MetaName: meta}
	}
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

func info(size *int64, modified *time.Time, etag *string, meta map[string]string) blob.Info {
	return blob.Info{
		Size:    aws.ToInt64(size),
		ModTime: aws.ToTime(modified),
		Version: strings.Trim(aws.ToString(etag), `"`),
		Meta:    meta[blob.MetaName],
	}
}

// Delete implements [blob.Bucket].
func (b *Bucket) Delete(ctx context.Context, key blob.Key) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String(key.String())})
	if err == nil {
		return nil
	}
	if err = translate(err); errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return err
}

// List implements [blob.Bucket]. A cursor is the name to start after. The
// store's own tokens will not do: MinIO's replay a cached listing.
func (b *Bucket) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	prefix := q.Prefix.String()
	in := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, MaxKeys: aws.Int32(int32(q.PageSize()))}
	if q.Folders {
		in.Delimiter = aws.String("/")
	}
	if q.Cursor != "" {
		in.StartAfter = aws.String(prefix + q.Cursor)
		if q.Folders && strings.HasSuffix(q.Cursor, "/") {
			*in.StartAfter += string(utf8.MaxRune) // past all that the folder holds
		}
	}
	for {
		out, err := b.client.ListObjectsV2(ctx, in)
		if err != nil {
			return blob.Page{}, translate(err)
		}
		if out.IsTruncated == nil && out.Name == nil {
			return blob.Page{}, errNotS3
		}
		page := blob.Page{Entries: entries(q, out)}
		if !aws.ToBool(out.IsTruncated) {
			return page, nil
		}
		if last, ok := strings.CutPrefix(lastName(out), prefix); ok && last != "" && last != q.Cursor {
			page.Next = last
			return page, nil
		}
		// The page names no place to go on from, as when it is empty.
		token := aws.ToString(out.NextContinuationToken)
		if token == "" || token == aws.ToString(in.ContinuationToken) {
			return blob.Page{}, fmt.Errorf("%w: its listing does not advance; check that it supports ListObjectsV2", blob.ErrRejected)
		}
		in.ContinuationToken = &token
	}
}

func entries(q blob.Query, out *s3.ListObjectsV2Output) []blob.Entry {
	var list []blob.Entry
	if q.Folders {
		for _, folder := range out.CommonPrefixes {
			if name, ok := q.Prefix.Relative(aws.ToString(folder.Prefix)); ok && name+"/" != q.Cursor {
				list = append(list, blob.Entry{Name: name})
			}
		}
		return list
	}
	for _, o := range out.Contents {
		key := aws.ToString(o.Key)
		if name, ok := q.Prefix.Relative(key); ok && !strings.HasSuffix(key, "/") {
			list = append(list, blob.Entry{Name: name, Info: info(o.Size, o.LastModified, o.ETag, nil)})
		}
	}
	return list
}

func lastName(out *s3.ListObjectsV2Output) (last string) {
	if n := len(out.Contents); n > 0 {
		last = aws.ToString(out.Contents[n-1].Key)
	}
	if n := len(out.CommonPrefixes); n > 0 {
		last = max(last, aws.ToString(out.CommonPrefixes[n-1].Prefix))
	}
	return last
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
	switch code {
	case "NoSuchKey":
		return r.Means(blob.ErrNotFound, "")
	case "NoSuchBucket":
		return r.Means(blob.ErrNoBucket, "")
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded", "XMinioStorageFull":
		return r.Means(blob.ErrFull, "")
	case "ExpiredToken", "ExpiredTokenException", "InvalidToken", "InvalidIdentityToken":
		return r.Means(blob.ErrDenied, "")
	case "RequestTimeTooSkewed":
		return r.Means(blob.ErrDenied, "set this machine's clock")
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return r.Means(blob.ErrRejected, "set region= in the storage URL to the bucket's region")
	case "RequestTimeout", "IncompleteBody", "BadDigest", "InvalidDigest", "XAmzContentSHA256Mismatch", "Throttling", "ThrottlingException", "IDPCommunicationError":
		return r.Means(nil, "")
	}
	return r
}
