package service

import (
	"strings"
	"testing"
)

func TestStorageURLs(t *testing.T) {
	for text, want := range map[string]string{
		"data":                        "file data",
		"/var/lib/plans?#%":           "file /var/lib/plans?#%",
		"./s3:plans":                  "file ./s3:plans",
		"file:///var/lib/my%20plans":  "file /var/lib/my plans",
		"s3://plans":                  "s3 plans",
		"S3://plans/":                 "s3 plans",
		"s3://my.plans//a//b/":        "s3 my.plans a/b/",
		"gs://my_plans/a b":           "gs my_plans a b/",
		"azblob://plans/a?account=me": "azblob plans a/ account=me",
		"s3://plans?endpoint=http://[::1]:9000&path-style=true&region=eu": "s3 plans endpoint=http%3A%2F%2F%5B%3A%3A1%5D%3A9000&path-style=true&region=eu",
	} {
		l := mustLoad(t, "--storage="+text).location
		equal(t, text, strings.Join(strings.Fields(strings.Join([]string{l.scheme, l.name, l.prefix.String(), l.options.Encode()}, " ")), " "), want)
	}
}

func TestBadStorageURLsAreNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "empty",
		"gcs://plans":                            "gs://BUCKET",
		"https://s3.example.com/plans":           "s3://BUCKET",
		"s3://":                                  "no bucket",
		"s3:/plans":                              "no bucket",
		"s3:plans":                               "no bucket",
		"s3://minio:9000/plans":                  "no bucket",
		"file://data":                            "directory",
		" s3://plans":                            "s3://BUCKET",
		`"s3://plans"`:                           "s3://BUCKET",
		"s3//plans":                              "s3://BUCKET",
		"s3://key:SECRET@plans":                  "credentials",
		"s3://key:SECRET/%@plans":                "not a valid URL",
		"s3://plans/a/../b":                      "prefix",
		"s3://plans/" + strings.Repeat("a", 255): "prefix",
		"s3://plans/a#b":                         "not a valid URL",
		"s3://plans?pathstyle=true":              "path-style",
		"s3://plans?path-style":                  "true or false",
		"s3://plans?region=a&region=b":           "repeated",
		"s3://plans?region=a;path-style=true":    "malformed",
		"s3://plans?secret=SECRET":               "unknown",
		"s3://plans?endpoint=minio:9000":         "endpoint",
		"s3://plans?endpoint=":                   "endpoint",
		"s3://plans?endpoint=http://a:SECRET@b":  "endpoint",
		"gs://plans?region=eu":                   "unknown",
	} {
		if message := refused(t, want, "--storage="+text); !strings.HasPrefix(message, "--storage: ") || strings.Contains(message, "SECRET") {
			t.Errorf("%q gave %q", text, message)
		}
	}
}
