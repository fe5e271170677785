package s3

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/planstore/planstore/internal/blob"
)

// freshMinIOScan, after a start key, makes MinIO begin a new scan that it does
// not cut short. To other stores it is only part of the key.
const freshMinIOScan = "[minio_cache:v2,return:]"

// List implements [blob.Bucket]. A cursor is the name to start after. The
// store's own tokens will not do: MinIO's replay a cached listing.
func (b *Bucket) List(ctx context.Context, q blob.Query) (blob.Page, error) {
	page, last, err := b.listAfter(ctx, q, startKey(q, q.Cursor))
	if err != nil || page.Next != "" || !strings.Contains(q.Cursor, "/") {
		return page, err
	}
	// Going on from inside "app/", MinIO counts what it skips in "app-prod/"
	// towards the limit, and can then claim that the listing is over.
	rest, restLast, err := b.listAfter(ctx, q, startKey(q, last)+freshMinIOScan)
	switch {
	case err != nil || last == q.Cursor:
		return rest, err
	case restLast != q.Cursor:
		page.Next = last
	}
	return page, nil
}

func startKey(q blob.Query, after string) string {
	switch {
	case after == "":
		return ""
	case q.Folders && strings.HasSuffix(after, "/"):
		return q.Prefix.String() + after + string(utf8.MaxRune) // past all that the folder holds
	}
	return q.Prefix.String() + after
}

// listAfter returns a page, and the last name in the store's answer or else q.Cursor.
func (b *Bucket) listAfter(ctx context.Context, q blob.Query, start string) (blob.Page, string, error) {
	prefix := q.Prefix.String()
	// Asked for one key, MinIO and SeaweedFS stop at the folder's own marker.
	in := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, MaxKeys: aws.Int32(int32(max(2, q.PageSize())))}
	in.EncodingType = types.EncodingTypeUrl // XML cannot hold a control byte, which a foreign key may have
	if q.Folders {
		in.Delimiter = aws.String("/")
	}
	if start != "" {
		in.StartAfter = &start
	}
	for {
		out, err := b.client.ListObjectsV2(ctx, in)
		if err != nil {
			return blob.Page{}, "", translate(err)
		}
		if out.IsTruncated == nil && out.Name == nil {
			return blob.Page{}, "", errNotS3
		}
		if err := decodeNames(out); err != nil {
			return blob.Page{}, "", err
		}
		page := blob.Page{Entries: entries(q, out)}
		last, ok := strings.CutPrefix(lastName(out), prefix)
		if !ok || last == "" {
			last = q.Cursor
		}
		switch token := aws.ToString(out.NextContinuationToken); {
		case len(page.Entries) > q.PageSize():
			page.Entries = page.Entries[:q.PageSize()]
			page.Next = page.Entries[q.PageSize()-1].Name
			if q.Folders {
				page.Next += "/"
			}
			return page, page.Next, nil
		case !q.Folders && strings.HasSuffix(lastName(out), "/") && len(out.Contents) == int(*in.MaxKeys) && *in.MaxKeys < blob.MaxPage:
			// SeaweedFS loses a folder's objects when a page ends at its marker.
			in.MaxKeys = aws.Int32(blob.MaxPage)
		case !aws.ToBool(out.IsTruncated):
			return page, last, nil
		case last != q.Cursor:
			page.Next = last
			return page, last, nil
		case token != "" && token != aws.ToString(in.ContinuationToken):
			in.ContinuationToken = &token // an empty page names no place to go on from
		default:
			return blob.Page{}, "", fmt.Errorf("%w: its listing does not advance; check that it supports ListObjectsV2", blob.ErrRejected)
		}
	}
}

// decodeNames undoes the URL encoding, if the store says that it applied it.
func decodeNames(out *s3.ListObjectsV2Output) (err error) {
	if out.EncodingType != types.EncodingTypeUrl {
		return nil
	}
	var names []*string
	for _, o := range out.Contents {
		names = append(names, o.Key)
	}
	for _, folder := range out.CommonPrefixes {
		names = append(names, folder.Prefix)
	}
	for _, name := range names {
		if name == nil {
			return errNotS3
		}
		if *name, err = url.QueryUnescape(*name); err != nil {
			return fmt.Errorf("%w: its listing claims to be URL-encoded and is not; check that it supports ListObjectsV2", blob.ErrRejected)
		}
	}
	return nil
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
