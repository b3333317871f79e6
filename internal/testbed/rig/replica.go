package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/binlogd/binlogd/internal/api"
)

// Replica is one `binlogd run`.
type Replica struct {
	*Process
	Node string
	// URL is the base of the admin API.
	URL string

	settings Settings
}

// Set changes settings for the replica's next start.
func (r *Replica) Set(s Settings) {
	maps.Copy(r.settings, s)
	r.env = r.settings.Environ()
}

func (r *Replica) checkLog(t T) {
	if r.current() == nil {
		return
	}
	log := r.Log(t)
	if i := strings.Index(log, "WARNING: DATA RACE"); i >= 0 {
		t.Errorf("%s has a data race:\n%.8000s", r.Name, log[i:])
	}
	for _, private := range []string{Password, ledgerNote} {
		if strings.Contains(log, private) {
			t.Errorf("%s has logged %q, which is a password or row data", r.Name, private)
		}
	}
}

func (r *Replica) request(ctx context.Context, method, path, body string) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if token := r.settings["admin.token"]; token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return send(req)
}

// Request calls the admin API and returns the status code and body of its answer.
func (r *Replica) Request(t T, method, path, body string) (int, []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	code, answer, err := r.request(ctx, method, path, body)
	must(t, r.Name, err)
	return code, answer
}

// Post sends an order, whose JSON body may be empty, and requires 200.
func (r *Replica) Post(t T, path, body string) {
	t.Helper()
	if code, answer := r.Request(t, http.MethodPost, path, body); code != http.StatusOK {
		t.Fatalf("%s answers POST %s with %d: %s", r.Name, path, code, answer)
	}
}

// TryStatus is Status for a replica that may be down or frozen.
func (r *Replica) TryStatus(ctx context.Context) (api.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var status api.Status
	code, body, err := r.request(ctx, http.MethodGet, "/v1/status", "")
	if err != nil {
		return status, err
	}
	if code != http.StatusOK {
		return status, fmt.Errorf("status answers %d: %s", code, body)
	}
	err = json.Unmarshal(body, &status)
	return status, err
}

// Status returns the environment as the replica sees it.
func (r *Replica) Status(t T) api.Status {
	t.Helper()
	status, err := r.TryStatus(t.Context())
	must(t, r.Name, err)
	return status
}

// Await waits until the replica is in state.
func (r *Replica) Await(t T, state api.State) api.Status {
	t.Helper()
	return r.AwaitStatus(t, "be "+string(state), func(s api.Status) bool { return s.State == state })
}

// AwaitStatus waits for a status that ok accepts. what completes "waited for the replica to".
func (r *Replica) AwaitStatus(t T, what string, ok func(api.Status) bool) api.Status {
	t.Helper()
	var status api.Status
	r.await(t, what, func() (err error) {
		status, err = r.TryStatus(t.Context())
		if err == nil && !ok(status) {
			return errors.New(describe(status))
		}
		return err
	})
	return status
}

func describe(s api.Status) string {
	text, err := json.Marshal(s)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Sample is one series of a counter or gauge.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Metrics is one scrape, by metric name.
type Metrics map[string][]Sample

// Sum adds the series of a metric that have the given labels, each written as "name=value".
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
series:
	for _, s := range m[name] {
		for _, label := range labels {
			if key, value, _ := strings.Cut(label, "="); s.Labels[key] != value {
				continue series
			}
		}
		sum += s.Value
	}
	return sum
}

// Metrics scrapes the replica.
func (r *Replica) Metrics(t T) Metrics {
	t.Helper()
	code, body := r.Request(t, http.MethodGet, "/metrics", "")
	if code != http.StatusOK {
		t.Fatalf("%s answers a scrape with %d: %s", r.Name, code, body)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	must(t, "parse the metrics of "+r.Name, err)
	metrics := Metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			s := Sample{Labels: map[string]string{}, Value: m.GetCounter().GetValue() + m.GetGauge().GetValue()}
			for _, label := range m.GetLabel() {
				s.Labels[label.GetName()] = label.GetValue()
			}
			metrics[name] = append(metrics[name], s)
		}
	}
	return metrics
}

// AwaitMetric waits until ok accepts the Sum of a metric that the replica exports.
func (r *Replica) AwaitMetric(t T, name string, ok func(float64) bool, labels ...string) {
	t.Helper()
	r.await(t, fmt.Sprint("export the expected ", name, labels), func() error {
		if m := r.Metrics(t); len(m[name]) == 0 || !ok(m.Sum(name, labels...)) {
			return fmt.Errorf("it exports %v", m[name])
		}
		return nil
	})
}
