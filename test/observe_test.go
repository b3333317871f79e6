package test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func is(want float64) func(float64) bool { return func(v float64) bool { return v == want } }

func atLeast(want float64) func(float64) bool { return func(v float64) bool { return v >= want } }

func TestMetricsAndStatusTellTheTruth(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "metrics").steady() // its own source, which can be idle
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	b.Await(t, api.Standby)
	begun := time.Now()
	f.ledger.Insert(t, 5)
	var size int
	for _, m := range f.stream.Read(t, 6) {
		size += len(m.Data)
	}

	for r, leading := range map[*rig.Replica]float64{a: 1, b: 0} {
		r.AwaitMetric(t, "binlogd_leader", is(leading))
		r.AwaitMetric(t, "binlogd_streaming", is(leading))
		r.AwaitMetric(t, "binlogd_state", is(leading), "state=streaming")
		r.AwaitMetric(t, "binlogd_state", is(1-leading), "state=standby")
		r.AwaitMetric(t, "binlogd_state", is(1))
		r.AwaitMetric(t, "binlogd_members", is(2))
		r.AwaitMetric(t, "binlogd_build_info", is(1))
		r.AwaitStatus(t, "describe the environment", func(s api.Status) bool {
			return s.Env == f.Name && s.Node == r.Node && s.Leader == "a" && s.EnvState == api.Streaming &&
				s.Position == f.mysql.GTIDs(t) && s.LagSeconds == 0 && s.Error == "" &&
				len(s.Members) == 2 && s.Members[0].Settings == s.Members[1].Settings
		})
	}
	a.AwaitMetric(t, "binlogd_events_published_total", is(5), "db="+f.db, "table=ledger", "op=insert")
	a.AwaitMetric(t, "binlogd_events_published_total", is(6))
	a.AwaitMetric(t, "binlogd_published_bytes_total", atLeast(float64(size)))
	a.AwaitMetric(t, "binlogd_last_progress_timestamp_seconds", atLeast(float64(begun.Unix())))
	a.AwaitMetric(t, "binlogd_lag_seconds", is(0))
	for name, samples := range a.Metrics(t) {
		for _, s := range samples {
			if strings.HasPrefix(name, "binlogd_") && s.Labels["env"] != f.Name {
				t.Errorf("%s has the labels %v, want env=%s among them", name, s.Labels, f.Name)
			}
		}
	}

	changes := b.Metrics(t).Sum("binlogd_leader_changes_total")
	stopCleanly(t, a)
	b.AwaitMetric(t, "binlogd_streaming", is(1))
	b.AwaitMetric(t, "binlogd_leader_changes_total", atLeast(changes+1))

	b.Post(t, "/v1/disconnect", "")
	b.AwaitMetric(t, "binlogd_streaming", is(0))
	b.AwaitMetric(t, "binlogd_lag_seconds", atLeast(1))
	b.Post(t, "/v1/connect", "")
	b.AwaitMetric(t, "binlogd_lag_seconds", is(0))

	failures := b.Metrics(t).Sum("binlogd_errors_total", "component=source")
	f.mysql.Kill(t)
	b.AwaitMetric(t, "binlogd_errors_total", atLeast(failures+1), "component=source")
}

// The rig searches every replica's log for the right password and the ledger's
// rows. This test adds the most talkative level, failures and other secrets.
func TestSecretsAndRowsStayOutOfLogs(t *testing.T) {
	t.Parallel()
	const wrongPassword, natsPassword, token = "wrong-Passw0rd", "nats-Passw0rd", "admin-T0ken-0123456789"
	f := shared.newFixture(t, "logs")
	proxy := rig.NewProxy(t, f.nats.Nodes[0].Addr)
	proxy.Refuse()
	r := f.Start(t, "a", rig.Settings{
		"log.level":   "debug",
		"log.format":  "json",
		"admin.token": token,
		"source.url":  "mysql://" + rig.User + ":" + wrongPassword + "@" + f.mysql.Addr,
		"nats.url":    "nats://someone:" + natsPassword + "@" + proxy.Addr,
	})
	var shown strings.Builder
	awaitError := func(about string) {
		r.AwaitStatus(t, "report "+about, func(s api.Status) bool { return strings.Contains(strings.ToLower(s.Error), about) })
		_, body := r.Request(t, http.MethodGet, "/v1/status", "")
		shown.Write(body)
	}
	awaitError("nats")
	proxy.Heal(t)
	awaitError("denied")
	stopCleanly(t, r)

	r.Set(rig.Settings{"source.url": f.mysql.URL()})
	r.Start(t)
	r.Await(t, api.Streaming)
	writer := f.ledger.StartWriter(t, writerPause)
	writer.Advance(t, 10)
	proxy.Cut() // a failed publish must not quote its rows
	writer.Advance(t, 10)
	writer.Stop()
	f.ledger.Audit(t, f.stream)
	stopCleanly(t, r)

	log := r.Log(t)
	for _, secret := range []string{wrongPassword, natsPassword, token} {
		if strings.Contains(log+shown.String(), secret) {
			t.Errorf("the log or the status shows %s", secret)
		}
	}
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line of the log is not JSON: %s", line)
		}
	}
}
