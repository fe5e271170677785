package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/blob/azure"
	"github.com/planstore/planstore/internal/blob/disk"
	"github.com/planstore/planstore/internal/blob/gcs"
	"github.com/planstore/planstore/internal/blob/s3"
)

// maxPrefix keeps the longest artifact key within blob.MaxKey.
const maxPrefix = 255

// A driver is one scheme of --storage.
type driver struct {
	options []string
	open    func(context.Context, location) (blob.Bucket, error)
	// permissions names what each kind of call needs, in the provider's words.
	permissions map[string]string
}

func drivers() map[string]driver {
	return map[string]driver{
		"file": {
			open:        func(_ context.Context, l location) (blob.Bucket, error) { return disk.Open(l.name) },
			permissions: map[string]string{"put": "write access", "get": "read access", "list": "read access", "delete": "write access"},
		},
		"s3": {
			options: []string{"endpoint", "region", "path-style", "profile"},
			open: func(ctx context.Context, l location) (blob.Bucket, error) {
				pathStyle, _ := strconv.ParseBool(l.options.Get("path-style"))
				return s3.Open(ctx, s3.Config{
					Bucket: l.name, Endpoint: l.options.Get("endpoint"), Region: l.options.Get("region"), PathStyle: pathStyle, Profile: l.options.Get("profile"),
				})
			},
			permissions: map[string]string{"put": "s3:PutObject", "get": "s3:GetObject", "list": "s3:ListBucket", "delete": "s3:DeleteObject"},
		},
		"gs": {
			open: func(ctx context.Context, l location) (blob.Bucket, error) {
				return gcs.Open(ctx, gcs.Config{Bucket: l.name})
			},
			permissions: map[string]string{
				"put": "storage.objects.create", "get": "storage.objects.get", "list": "storage.objects.list", "delete": "storage.objects.delete",
			},
		},
		"azblob": {
			options: []string{"account", "api-version"},
			open: func(ctx context.Context, l location) (blob.Bucket, error) {
				return azure.Open(ctx, azure.Config{Container: l.name, Account: l.options.Get("account"), APIVersion: l.options.Get("api-version"), Prefix: l.prefix})
			},
			permissions: map[string]string{
				"put": "blobs/write (Storage Blob Data Contributor)", "get": "blobs/read (Storage Blob Data Contributor)",
				"list": "blobs/read (Storage Blob Data Contributor)", "delete": "blobs/delete (Storage Blob Data Contributor)",
			},
		},
	}
}

// A location is a parsed --storage.
type location struct {
	scheme string
	// name is the bucket, the container or the directory.
	name    string
	prefix  blob.Prefix
	options url.Values
}

func directory(path string) location { return location{scheme: "file", name: path} }

// String leaves the options out, so that it is fit for a log whatever they hold.
func (l location) String() string {
	if l.scheme == "file" {
		return l.name
	}
	return strings.TrimSuffix(l.scheme+"://"+l.name+"/"+l.prefix.String(), "/")
}

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:`)
	// A mistyped URL must not pass for a directory, which in a pod is lost with it.
	nearlyURL     = regexp.MustCompile(`://|^(s3|gs|azblob)//`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)
)

// parseLocation never quotes the URL in an error, in case somebody put a credential in it.
func parseLocation(text string) (location, error) {
	const forms = "give a directory, s3://BUCKET[/PREFIX], gs://BUCKET[/PREFIX] or azblob://CONTAINER[/PREFIX]"
	if text == "" {
		return location{}, errors.New("it is empty; " + forms)
	}
	if !schemePattern.MatchString(text) && !nearlyURL.MatchString(text) {
		return directory(text), nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Fragment != "" {
		return location{}, errors.New("it is not a valid URL; " + forms)
	}
	d, known := drivers()[u.Scheme]
	switch {
	case !known:
		return location{}, fmt.Errorf("scheme %.20q is unknown; %s", u.Scheme, forms)
	case u.Scheme == "file" && u.Host == "" && u.Path != "" && u.RawQuery == "":
		return directory(u.Path), nil
	case u.User != nil:
		return location{}, errors.New("it holds credentials; give those through the provider's usual variables instead")
	case u.Scheme == "file" || !bucketPattern.MatchString(u.Host):
		return location{}, errors.New("it names no bucket; " + forms)
	}

	l := location{scheme: u.Scheme, name: u.Host}
	l.prefix, err = blob.ParsePrefix(u.Path)
	if err != nil || len(l.prefix.String()) > maxPrefix {
		return l, fmt.Errorf("the prefix must be at most %d bytes of folder names, with no \"..\", backslash or control character", maxPrefix)
	}
	if l.options, err = url.ParseQuery(u.RawQuery); err != nil {
		return l, errors.New("its options are malformed; write them as ?name=value&name=value")
	}
	return l, checkOptions(l, d.options)
}

func checkOptions(l location, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(l.options)) {
		if !slices.Contains(known, name) || len(l.options[name]) > 1 {
			return fmt.Errorf("option %.40q is unknown or repeated; %s:// takes [%s]", name, l.scheme, strings.Join(known, " "))
		}
	}
	if _, err := strconv.ParseBool(l.options.Get("path-style")); err != nil && l.options.Has("path-style") {
		return errors.New("option path-style must be true or false")
	}
	if l.options.Has("endpoint") { // an empty one would mean AWS
		if u, err := url.Parse(l.options.Get("endpoint")); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
			return errors.New("option endpoint must be a URL without credentials, such as https://s3.example.com")
		}
	}
	return nil
}

// explain adds the next step to the failure of a call ("put", "get", "list" or "delete") under folder.
func (l location) explain(call, folder string, err error) error {
	permission := fmt.Sprintf("%s on %s/%s", drivers()[l.scheme].permissions[call], l, folder)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, blob.ErrDenied):
		return fmt.Errorf("%w; check the credentials, and grant them %s", err, permission)
	case errors.Is(err, blob.ErrNoBucket):
		return fmt.Errorf("%w; create %s, or correct --storage", err, l.name)
	case errors.Is(err, blob.ErrFull):
		return fmt.Errorf("%w; make room in %s", err, l)
	}
	return fmt.Errorf("%w; check the endpoint and region in --storage, and the credentials", err)
}
