package views

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/artifact"
	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/parallel"
	"github.com/planstore/planstore/pkg/api"
)

const (
	maxCursor = 8 << 10
	// pageTime is how long a slow list works on one page, so that its caller sees progress.
	pageTime = 5 * time.Second
)

// Paging asks for one page of a list.
type Paging struct {
	// Limit is at least 1.
	Limit int
	// Cursor is empty for the first page.
	Cursor string

	// until, if set, is when a page of folders ends even if it is short.
	until time.Time
}

// A cursor is two strings and a checksum. The checksum covers the folder being
// listed, to catch a cursor that was cut short or taken from another list. It
// guards nothing: a listing is confined by its prefix whatever its cursor says.

func encodeCursor(scope blob.Prefix, after, extra string) string {
	payload := after + " " + extra
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte(payload), checksum(scope, payload)))
}

func decodeCursor(scope blob.Prefix, cursor string) (after, extra string, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	end := len(raw) - crc32.Size
	if err != nil || len(cursor) > maxCursor || end < 0 || binary.BigEndian.Uint32(raw[end:]) != checksum(scope, string(raw[:end])) {
		return "", "", badCursor(cursor)
	}
	after, extra, _ = strings.Cut(string(raw[:end]), " ")
	return after, extra, nil
}

func checksum(scope blob.Prefix, payload string) uint32 {
	return crc32.ChecksumIEEE([]byte(scope.String() + payload))
}

func badCursor(cursor string) error {
	return &artifact.InvalidError{Param: "cursor", Value: cursor, Rule: "must be the nextCursor of the page before in the same list, or empty"}
}

// folderPage lists the folders below parent in name order. describe turns one
// into an item, or into nil to leave it out.
func folderPage[Folder, Item any](
	ctx context.Context, v *Views, parent blob.Prefix, p Paging,
	parse func(string) (Folder, error),
	describe func(context.Context, Folder) (*Item, error),
) (page api.Page[Item], err error) {
	page.Items = []Item{}
	var after string
	if p.Cursor != "" {
		if after, _, err = decodeCursor(parent, p.Cursor); err != nil {
			return page, err
		}
	}
	names, err := v.objects.Folders(ctx, parent)
	if err != nil {
		return page, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })

	// Unless every folder is the caller's to see, as with until, a cursor is given
	// only once a further item is found, and names an item that the caller has seen.
	for len(names) > 0 {
		if len(page.Items) == p.Limit && !p.until.IsZero() {
			page.NextCursor = encodeCursor(parent, after, "")
			break
		}
		batch := names[:min(len(names), max(p.Limit-len(page.Items), parallel.Width))]
		names = names[len(batch):]
		items := make([]*Item, len(batch))
		err := parallel.Each(ctx, batch, func(ctx context.Context, i int, name string) (err error) {
			if folder, invalid := parse(name); invalid == nil {
				items[i], err = describe(ctx, folder)
			}
			return err
		})
		if err != nil {
			return page, err
		}
		for i, item := range items {
			if item == nil {
				continue
			}
			if len(page.Items) == p.Limit {
				page.NextCursor = encodeCursor(parent, after, "")
				return page, nil
			}
			page.Items = append(page.Items, *item)
			after = batch[i]
		}
		if len(names) > 0 && !p.until.IsZero() && time.Now().After(p.until) {
			page.NextCursor = encodeCursor(parent, batch[len(batch)-1], "")
			break
		}
	}
	return page, nil
}
