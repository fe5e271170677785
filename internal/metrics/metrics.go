// Package metrics defines every Prometheus metric. Labels take their values from
// short fixed lists, never from a request. The exception is Layers, which has a limit.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/planstore/planstore/internal/spool"
)

// Metrics is one server's registry.
type Metrics struct {
	registry *prometheus.Registry
	verifyMetrics

	requests          *prometheus.CounterVec
	requestSeconds    *prometheus.HistogramVec
	inFlight          prometheus.Gauge
	followers         prometheus.Gauge
	importing         prometheus.Counter
	httpIn, httpOut   prometheus.Counter
	storeCalls        *prometheus.CounterVec
	storeSeconds      *prometheus.HistogramVec
	written, read     prometheus.Counter
	tokenCache        *prometheus.CounterVec
	reviews           *prometheus.CounterVec
	graces            *prometheus.CounterVec
	integrityFailures *prometheus.CounterVec
}

// New returns a registry with every metric in it.
func New(version string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.002, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60}
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}

	m.requests = counter("planstore_http_requests_total", "Requests answered.", "route", "method", "status")
	m.requestSeconds = histogram("planstore_http_request_duration_seconds", "Time to answer, body included. Followers of logs are left out.", "route", "method", "status")
	m.inFlight = factory.NewGauge(prometheus.GaugeOpts{Name: "planstore_http_requests_in_flight", Help: "Requests being served, other than followers."})
	m.followers = factory.NewGauge(prometheus.GaugeOpts{Name: "planstore_log_followers", Help: "Readers who follow a live log."})
	m.importing = factory.NewCounter(prometheus.CounterOpts{Name: "planstore_http_importing_total", Help: "Requests told with a 503 to wait for a layer's import."})
	httpBytes := counter("planstore_http_bytes_total", "Body bytes from and to callers.", "direction")
	m.httpIn, m.httpOut = httpBytes.WithLabelValues("in"), httpBytes.WithLabelValues("out")
	m.storeCalls = counter("planstore_store_calls_total", "Calls to the store, each retry counted.", "operation", "outcome")
	m.storeSeconds = histogram("planstore_store_call_duration_seconds", "Time of a call to the store; a get lasts until its body is closed.", "operation")
	storeBytes := counter("planstore_store_bytes_total", "Object bytes written to and read from the store.", "direction")
	m.written, m.read = storeBytes.WithLabelValues("written"), storeBytes.WithLabelValues("read")
	m.tokenCache = counter("planstore_token_cache_total", "Tokens looked up in the cache.", "result")
	m.reviews = counter("planstore_reviews_total", "TokenReviews and SubjectAccessReviews.", "kind", "outcome")
	m.graces = counter("planstore_review_grace_total", "Earlier answers used because the API server gave none.", "kind")
	m.integrityFailures = counter("planstore_integrity_failures_total", "Requests that met an object which cannot be served.", "reason")
	m.verifyMetrics = newVerifyMetrics(factory)
	m.gauge("planstore_build_info", "The running version.", prometheus.Labels{"version": version}, func() float64 { return 1 })

	// An alert on a rise misses the first one unless the series starts at zero.
	for _, reason := range []string{"damaged", "undecryptable", "unencrypted"} {
		m.integrityFailures.WithLabelValues(reason)
	}
	for _, result := range []string{"hit", "miss"} {
		m.tokenCache.WithLabelValues(result)
	}
	for _, kind := range []string{"token", "access"} {
		m.graces.WithLabelValues(kind)
		for _, outcome := range []string{"allowed", "denied", "error"} {
			m.reviews.WithLabelValues(kind, outcome)
		}
	}
	return m
}

func (m *Metrics) gauge(name, help string, labels prometheus.Labels, value func() float64) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value))
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// WatchSpool reports the use of s.
func (m *Metrics) WatchSpool(s *spool.Spool) {
	for medium, usage := range map[string]func() spool.Usage{"memory": s.Memory, "disk": s.Disk} {
		labels := prometheus.Labels{"medium": medium}
		m.gauge("planstore_spool_bytes", "Bytes reserved for bodies in transit.", labels, func() float64 { return float64(usage().Used) })
		m.gauge("planstore_spool_limit_bytes", "The most that may be reserved.", labels, func() float64 { return float64(usage().Limit) })
	}
}

// WatchCertificate reports when the certificate in use expires.
func (m *Metrics) WatchCertificate(expiry func() time.Time) {
	m.gauge("planstore_tls_certificate_expiry_timestamp_seconds", "When the certificate in use expires.", nil,
		func() float64 { return float64(expiry().Unix()) })
}

// A Request is one that is being served.
type Request struct {
	m         *Metrics
	following bool
}

// RequestStarted counts a request as in flight.
func (m *Metrics) RequestStarted() *Request {
	m.inFlight.Inc()
	return &Request{m: m}
}

// Follows counts the request as a follower of a log instead. It lasts as long
// as the run does, so its duration says nothing about the server.
func (r *Request) Follows() {
	r.following = true
	r.m.inFlight.Dec()
	r.m.followers.Inc()
}

// Ended records the request. route is a pattern, not a path.
func (r *Request) Ended(route, method string, status int, took time.Duration, in, out int64) {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete:
	default:
		method = "other"
	}
	m := r.m
	code := strconv.Itoa(status)
	if r.following {
		m.followers.Dec()
	} else {
		m.inFlight.Dec()
		m.requestSeconds.WithLabelValues(route, method, code).Observe(took.Seconds())
	}
	m.requests.WithLabelValues(route, method, code).Inc()
	m.httpIn.Add(float64(in))
	m.httpOut.Add(float64(out))
}

// Importing counts a 503 that only asks its caller to wait for an import.
func (m *Metrics) Importing() { m.importing.Inc() }

// IntegrityFailure counts an object that was "damaged", "undecryptable" or "unencrypted".
func (m *Metrics) IntegrityFailure(reason string) { m.integrityFailures.WithLabelValues(reason).Inc() }

// TokenCache implements auth.Observer.
func (m *Metrics) TokenCache(hit bool) {
	result := "miss"
	if hit {
		result = "hit"
	}
	m.tokenCache.WithLabelValues(result).Inc()
}

// Review implements auth.Observer.
func (m *Metrics) Review(kind, outcome string) { m.reviews.WithLabelValues(kind, outcome).Inc() }

// Grace implements auth.Observer.
func (m *Metrics) Grace(kind string) { m.graces.WithLabelValues(kind).Inc() }
