package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planstore/planstore/internal/blob"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/maintenance"
	"github.com/planstore/planstore/internal/metrics"
	"github.com/planstore/planstore/internal/object"
)

const (
	sampleObjects = 50
	sampleLayers  = 50
	// sampleBytes is how much of each is read; a smaller one is checked against its digest.
	sampleBytes = 8 << 20
)

// A Check is one finding of Doctor.
type Check struct {
	Name string `json:"name"`
	// Result is "ok", "warn", "fail" or "skip".
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// Doctor tries out a configuration, and reports each check as it ends. It
// writes only one scratch object, under the bookkeeping prefix.
func Doctor(ctx context.Context, s *Settings, report func(Check)) {
	d := doctor{s, metrics.New(""), report}
	d.checkStore(ctx)
	if _, err := s.openSpool(); err != nil && s.spoolDir == "" {
		d.check("spool", fmt.Sprintf("no directory is writable, so uploads wait in memory, up to --spool-memory (%s) in all", &s.spoolMemory), nil)
	} else {
		d.check("spool", "uploads of any size have a place to wait", err)
	}
	if s.tlsCert != "" {
		d.checkCertificate()
	}
	d.checkCluster(ctx)
	d.checkIssuers(ctx)
}

type doctor struct {
	*Settings
	metrics *metrics.Metrics
	report  func(Check)
}

func (d doctor) check(name, success string, err error) bool {
	if err != nil {
		d.report(Check{name, "fail", err.Error()})
		return false
	}
	d.report(Check{name, "ok", success})
	return true
}

func (d doctor) skip(reason string, names ...string) {
	for _, name := range names {
		d.report(Check{name, "skip", reason})
	}
}

func (d doctor) checkStore(ctx context.Context) {
	bucket, closeBucket, err := d.openBucket(ctx, d.metrics)
	if !d.check("storage", fmt.Sprintf("%s; new objects are stored as %s", d.location, d.envelope.Write), err) {
		return
	}
	defer closeBucket()

	probe := maintenance.NewProbe(bucket)
	try := func(call, success string, err error) bool {
		return d.check(call, success, d.location.explain(call, bookkeeping, err))
	}
	if err := probe.Put(ctx); try("put", "stored a scratch object under "+bookkeeping, err) {
		try("get", "read it back, with its metadata", probe.Get(ctx))
		try("list", "listed it at once", probe.List(ctx))
		if d.checkSlashes(ctx, probe) {
			bucket = maintenance.WithSlashedKeys(bucket)
		}
		try("delete", "deleted it", probe.Delete(ctx))
	} else {
		d.skip("it needs the scratch object", "get", "list", "slashes", "legacy keys", "delete")
		if !errors.Is(err, blob.ErrDenied) {
			d.skip("the store cannot be used", "objects")
			return
		}
	}
	d.checkSample(ctx, bucket)
}

func (d doctor) checkSlashes(ctx context.Context, probe maintenance.Probe) (present bool) {
	slashes, err := probe.Slashes(ctx)
	treatment := "this store has no keys with a leading slash, or drops the slash"
	found := "none"
	if slashes.Kept {
		treatment = "this store tells /key from key"
	}
	if d.location.scheme == "file" {
		treatment = "a directory has no keys with a leading slash"
	}
	if slashes.Present {
		found = "some keys have a leading slash; they are read in place, and `planstore rewrite` moves them"
	}
	if d.check("slashes", treatment, d.location.explain("list", "", err)) {
		d.check("legacy keys", found, nil)
	}
	return slashes.Present
}

func (d doctor) checkSample(ctx context.Context, bucket blob.Bucket) {
	sp, _ := d.openSpool() // reading needs no directory
	st, err := d.newCore(bucket, sp, nil)
	var sample []object.Address
	if err == nil {
		defer d.checkProtect(ctx, st)
		sample, err = st.Maintenance.Sample(ctx, sampleObjects)
		err = d.location.explain("list", "layers/", err)
	}
	formats := map[string]int{}
	failures := 0
	for _, at := range sample {
		format, readErr := readSample(ctx, st, at)
		switch {
		case readErr == nil:
			formats[format]++
		case object.IsUnreadable(readErr):
			failures++
			err = readErr
		case !errors.Is(readErr, object.ErrNotFound):
			failures++
			err = d.location.explain("get", "layers/", readErr)
		}
	}
	if failures > 0 {
		err = fmt.Errorf("%d of %d sampled objects cannot be read, such as: %w", failures, len(sample), err)
	}

	var counts []string
	for _, format := range slices.Sorted(maps.Keys(formats)) {
		counts = append(counts, fmt.Sprintf("%d %s", formats[format], format))
	}
	if len(sample) == 0 && err == nil {
		d.skip("the bucket holds no artifact or bundle yet", "objects")
		return
	}
	d.check("objects", fmt.Sprintf("read %d sampled objects (%s)", len(sample), strings.Join(counts, ", ")), err)
	if st != nil {
		d.checkHistory(ctx, st.Maintenance)
	}
}

func (d doctor) checkHistory(ctx context.Context, m *maintenance.Maintainer) {
	runs, layer, examined, err := m.CountUnlisted(ctx, sampleLayers)
	err = d.location.explain("list", "", err)
	if runs > 0 {
		err = fmt.Errorf(`history lacks %d runs that others have stored, as in %s, so "latest" may be an old one; run `+"`planstore reindex`", runs, layer)
	}
	d.check("history", fmt.Sprintf("lacks no run in the first %d layers", examined), err)
}

func readSample(ctx context.Context, st *core.Core, at object.Address) (format string, err error) {
	o, err := st.Objects.Open(ctx, at)
	if err != nil {
		return "", err
	}
	defer o.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(o, sampleBytes))
	return o.Format.String(), err
}

func (d doctor) checkCertificate() {
	pair, err := loadKeyPair(d.tlsCert, d.tlsKey)
	var valid string
	if err == nil {
		valid = "the certificate is valid until " + pair.expiry().Format(time.DateOnly)
		if time.Now().After(pair.expiry()) {
			err = fmt.Errorf("--tls-cert %s expired on %s; renew it", d.tlsCert, pair.expiry().Format(time.DateOnly))
		}
	}
	d.check("tls", valid, err)
}

func (d doctor) checkCluster(ctx context.Context) {
	if d.auth != "kubernetes" {
		d.skip("authentication is local; give --kubeconfig, or run this in the pod, to check it", "TokenReview", "SubjectAccessReview")
		return
	}
	cluster, err := d.openCluster(d.metrics, slog.New(slog.DiscardHandler))
	if err != nil {
		d.check("TokenReview", "", err)
		return
	}
	d.check("TokenReview", "permitted", cluster.CheckTokenReview(ctx))
	d.check("SubjectAccessReview", "permitted", cluster.CheckAccessReview(ctx))
}
