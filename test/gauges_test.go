package test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// awaitNoMetrics waits until no metric's name starts with prefix.
func awaitNoMetrics(t *testing.T, r *rig.Replica, prefix string) {
	t.Helper()
	rig.Eventually(t, prefix+" to vanish", func() error {
		for name := range r.Metrics(t) {
			if strings.HasPrefix(name, prefix) {
				return fmt.Errorf("%s exports %s", r.Name, name)
			}
		}
		return nil
	})
}

func addDurable(t *testing.T, f *fixture, name string) jetstream.Consumer {
	t.Helper()
	consumer, err := f.nats.JetStream(t).CreateConsumer(t.Context(), event.StreamName(f.Name),
		jetstream.ConsumerConfig{Durable: name, FilterSubject: event.Subject(f.Name, f.db, "ledger", "insert")})
	if err != nil {
		t.Fatal(err)
	}
	return consumer
}

func TestGaugesSeeAPurgeComing(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t, "--binlog-expire-logs-seconds=7200")).newFixture(t, "purge_gauge").steady()
	binlog := func() (bytes float64, last string) {
		for _, file := range f.mysql.Rows(t, "SHOW BINARY LOGS") {
			size, err := strconv.ParseFloat(file["File_size"], 64)
			if err != nil {
				t.Fatal(err)
			}
			bytes, last = bytes+size, file["Log_name"]
		}
		return bytes, last
	}
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	f.ledger.Insert(t, 3)
	r.AwaitStatus(t, "catch up", func(s api.Status) bool { return s.Position == f.mysql.GTIDs(t) })
	r.Post(t, "/v1/disconnect", "")
	read, _ := binlog()
	f.ledger.Insert(t, 3)
	f.mysql.Exec(t, "FLUSH BINARY LOGS")
	f.ledger.Insert(t, 3)
	total, last := binlog()
	r.AwaitMetric(t, "binlogd_binlog_unread_bytes", is(total-read))
	r.AwaitMetric(t, "binlogd_binlog_read_bytes", is(read))
	r.AwaitMetric(t, "binlogd_binlog_retention_seconds", is(7200))
	r.AwaitMetric(t, "binlogd_binlog_unread_purged", is(0))

	rig.Eventually(t, "the purge", func() error { // the server keeps a file while an old dump thread has it open
		f.mysql.Exec(t, "PURGE BINARY LOGS TO '"+last+"'")
		if files := f.mysql.Rows(t, "SHOW BINARY LOGS"); len(files) > 1 {
			return fmt.Errorf("%d files are left", len(files))
		}
		return nil
	})
	r.Post(t, "/v1/connect", "")
	r.Await(t, api.Halted)
	r.AwaitMetric(t, "binlogd_binlog_unread_purged", is(1))
	r.AwaitMetric(t, "binlogd_binlog_read_bytes", is(0))

	f.mysql.Kill(t)
	awaitNoMetrics(t, r, "binlogd_binlog_")
	r.AwaitMetric(t, "binlogd_measured", is(0), "part=binlog")
	r.AwaitMetric(t, "binlogd_measured", is(1), "part=stream")
}

func TestGaugesFollowConsumersAndTheLeader(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "consumer_gauge").steady()
	f.Settings["nats.stream.max_age"], f.Settings["nats.stream.max_bytes"] = "1h", "64MiB"
	proxy := rig.NewProxy(t, f.nats.Nodes[0].Addr)
	f.Settings["nats.url"] = "nats://" + proxy.Addr
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	b := f.Start(t, "b")
	addDurable(t, f, "stalled")
	busy := addDurable(t, f, "busy")
	f.ledger.Insert(t, 3)
	for range 3 {
		msg, err := busy.Next(jetstream.FetchMaxWait(rig.Patience))
		if err == nil {
			err = msg.DoubleAck(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	a.AwaitMetric(t, "binlogd_consumer_oldest_unread_age_seconds", atLeast(1), "consumer=stalled")
	a.AwaitMetric(t, "binlogd_consumer_retention_used_ratio", atLeast(1.0/3600), "consumer=stalled")
	a.AwaitMetric(t, "binlogd_consumer_backlog_messages", is(3), "consumer=stalled")
	a.AwaitMetric(t, "binlogd_consumer_backlog_messages", is(0), "consumer=busy")
	a.AwaitMetric(t, "binlogd_consumer_oldest_unread_age_seconds", is(0), "consumer=busy")
	a.AwaitMetric(t, "binlogd_consumers", is(2))
	a.AwaitMetric(t, "binlogd_stream_max_bytes", is(64<<20))
	a.AwaitMetric(t, "binlogd_stream_max_age_seconds", is(3600))
	a.AwaitMetric(t, "binlogd_stream_first_sequence", is(1))
	a.AwaitMetric(t, "binlogd_stream_last_sequence", atLeast(4))
	a.AwaitMetric(t, "binlogd_binlog_unread_bytes", atLeast(0)) // measured apart, and only once there is a position
	checkRulesAndManual(t, a.Metrics(t))
	checkDashboard(t, a.Metrics(t))

	awaitStandbys(t, a, 1)
	a.Post(t, "/v1/switchover", "")
	b.AwaitMetric(t, "binlogd_consumer_backlog_messages", is(3), "consumer=stalled")
	b.AwaitMetric(t, "binlogd_consumer_loss", is(0), "consumer=stalled")
	must(t, f.handle(t).Purge(t.Context()))
	b.AwaitMetric(t, "binlogd_consumer_loss", is(1), "consumer=stalled")
	b.AwaitMetric(t, "binlogd_consumer_loss_accepted", is(0), "consumer=stalled")
	b.AwaitMetric(t, "binlogd_consumer_loss", is(0), "consumer=busy")
	for _, prefix := range []string{"binlogd_consumer", "binlogd_binlog_", "binlogd_stream_bytes", "binlogd_measured"} {
		awaitNoMetrics(t, a, prefix)
	}

	stopCleanly(t, a)
	proxy.Refuse()
	awaitNoMetrics(t, b, "binlogd_consumer")
	b.AwaitMetric(t, "binlogd_measured", is(0), "part=stream")
	b.AwaitMetric(t, "binlogd_measured", is(1), "part=binlog")
}

// checkRulesAndManual compares the alert rules and the manual with the scrape of a leader that has every metric.
func checkRulesAndManual(t *testing.T, exported rig.Metrics) {
	t.Helper()
	read := func(path string) string {
		data, err := os.ReadFile("../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	rules, runbook, manual := read("configs/alerts.yaml"), read("docs/operate/runbook.md"), read("docs/reference/metrics.md")
	for _, name := range regexp.MustCompile(`\b(binlogd|process)_\w+`).FindAllString(rules+runbook+manual, -1) {
		if exported[name] == nil {
			t.Errorf("the rules or the manual name %s, which is not exported", name)
		}
	}
	for name := range exported {
		if strings.HasPrefix(name, "binlogd_") && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/reference/metrics.md lacks %s", name)
		}
	}

	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations struct{ Summary, Runbook string }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(rules), &file); err != nil || len(file.Groups) != 1 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("configs/alerts.yaml does not hold one group of rules: %v", err)
	}
	tests := read("configs/alerts_test.yaml")
	for _, rule := range file.Groups[0].Rules {
		if a := rule.Annotations; a.Summary == "" || a.Runbook != "docs/operate/runbook.md#"+strings.ToLower(rule.Alert) {
			t.Errorf("%s has the annotations %+v, want a summary and its own anchor", rule.Alert, a)
		}
		if !strings.Contains(runbook, "\n### "+rule.Alert+"\n") {
			t.Errorf("docs/operate/runbook.md has no entry for %s", rule.Alert)
		}
		if !strings.Contains(tests, "alertname: "+rule.Alert+"\n") {
			t.Errorf("configs/alerts_test.yaml never expects %s to fire", rule.Alert)
		}
	}
}
