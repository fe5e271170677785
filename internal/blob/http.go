package blob

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// NewHTTPClient returns the client that a driver hands to its SDK. It has no
// timeouts, which are the business of [WithRetries]. config may be nil.
func NewHTTPClient(config *tls.Config) *http.Client {
	// HTTP/2 would put every call on one connection, where a retry meets the
	// same dead peer as the try before.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	if config != nil {
		config = config.Clone()
		config.NextProtos = nil
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: limitUnsent}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dialer.DialContext,
			TLSClientConfig:     config,
			TLSHandshakeTimeout: 30 * time.Second,
			Protocols:           &protocols,
			MaxIdleConnsPerHost: 512,
			IdleConnTimeout:     50 * time.Second,
			DisableCompression:  true,
		},
		// Following a redirect turns a PUT into a GET, whose 200 stored nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// limitUnsent keeps the kernel from queueing megabytes of an upload, which
// would look like a stall while they drain over a slow link.
func limitUnsent(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 256<<10) // only a hint
	})
}

// A Refusal is a store's answer to a failed call. It leaves out the store's own
// message, which can quote keys and signatures.
type Refusal struct {
	Status int
	// Code is the store's name for the error, if it gave one.
	Code string
	// Kind is the sentinel that the answer amounts to, or nil if it is transient.
	Kind error
	// Hint is the next step, if there is a better one than Kind suggests.
	Hint string
}

// NewRefusal returns a Refusal whose Kind follows from status alone. That is
// never ErrNotFound: any proxy on the way can answer 404.
func NewRefusal(status int, code string) *Refusal {
	r := &Refusal{Status: status, Code: code}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		r.Kind = ErrDenied
	case http.StatusInsufficientStorage:
		r.Kind = ErrFull
	case http.StatusNotFound:
		r.Hint = "check that the endpoint is the store's"
	case http.StatusTemporaryRedirect, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
	default:
		if status >= 300 && status < 499 || status == http.StatusNotImplemented {
			r.Kind = ErrRejected
		}
	}
	return r
}

// Means sets r's Kind and Hint, and returns r.
func (r *Refusal) Means(kind error, hint string) *Refusal {
	r.Kind, r.Hint = kind, hint
	return r
}

func (r *Refusal) Unwrap() error { return r.Kind }

func (r *Refusal) Error() string {
	text, hint := "the store failed", r.Hint
	if r.Kind != nil {
		text = r.Kind.Error()
	}
	text += " (" + strings.TrimSpace(fmt.Sprintf("HTTP %d %.60s", r.Status, oneLine(r.Code))) + ")"
	switch {
	case hint != "":
	case errors.Is(r.Kind, ErrDenied):
		hint = "check the credentials and their permissions"
	case errors.Is(r.Kind, ErrNoBucket):
		hint = "create it or correct the storage URL"
	case errors.Is(r.Kind, ErrFull):
		hint = "free some space or raise the quota"
	default:
		return text
	}
	return text + "; " + hint
}

// Redact returns err as one short line that holds no URL's password or query.
// It is for an SDK's errors other than the store's own answers.
func Redact(err error) error {
	cause := err
	if u, ok := errors.AsType[*url.Error](err); ok {
		cause = u.Err
	}
	text := urlSecrets.ReplaceAllString(oneLine(cause.Error()), "$1$2")
	if runes := []rune(text); len(runes) > maxErrorText {
		text = string(runes[:maxErrorText/2]) + "..." + string(runes[len(runes)-maxErrorText/2:])
	}
	return redacted{text, err}
}

const maxErrorText = 300

var urlSecrets = regexp.MustCompile(`(://)(?:[^/@\s"]*@)?([^?\s"]*)(?:\?[^\s"]*)?`)

type redacted struct {
	text string
	err  error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.err }

func oneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// WholeSize returns an object's size from the headers that answered a read at
// offset, having checked that the answer starts there.
func WholeSize(offset int64, contentLength *int64, contentRange *string) (int64, error) {
	if offset == 0 {
		if contentLength == nil || *contentLength < 0 {
			return 0, errors.New("the store's answer has no length; check for a proxy that rewrites answers")
		}
		return *contentLength, nil
	}
	if contentRange != nil && strings.HasPrefix(*contentRange, fmt.Sprintf("bytes %d-", offset)) {
		_, total, _ := strings.Cut(*contentRange, "/")
		if size, err := strconv.ParseInt(total, 10, 64); err == nil {
			return size, nil
		}
	}
	return 0, fmt.Errorf("%w: it did not answer with the range asked for; check for a proxy that drops the Range header", ErrRejected)
}
