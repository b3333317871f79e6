package observe

import (
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

// Metrics serves the replica's metrics to Prometheus, with those of the process and the Go runtime, and the log's.
func (o *Observer) Metrics(log prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"env": o.Config.Env}, registry).MustRegister(
		collector{o}, log, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the figures at each scrape, so that none is stale. It waits for no server.
type collector struct{ *Observer }

// Describe sends nothing, since which metrics exist depends on the replica's state.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	out, state := output(ch), c.State()
	status := c.status(state, time.Now())
	out.gauge("build_info", "The release that is running.", 1, "version", c.Version, "go_version", runtime.Version())
	out.gauge("settings_info", "A fingerprint of the settings that shape the stream.", 1, "settings", c.Config.Fingerprint())
	out.gauge("selection_info", "A fingerprint of the settings that choose tables and operations.", 1, "selection", digest(c.Config.Selects()))
	out.replica(state, status)
	out.progress(c.Progress)
	if state.Leading() {
		out.gauges(c.recentGauges())
		out.snapshots(status.Snapshots)
		failed := failedSnapshots(c.Progress.Reading(), state.View.Control)
		out.gauge("snapshot_failures_outstanding", "Failed snapshots that have been neither made up for nor cancelled.", float64(len(failed)))
	}
}

type output chan<- prometheus.Metric

func (o output) replica(state State, s api.Status) {
	o.gauge("leader", "1 if this replica leads.", flag(state.Leading()))
	o.gauge("etcd_session", "1 if this replica has a session with etcd, without which it takes no part in a failover.",
		flag(state.Term.Session != nil))
	o.gauge("etcd_full", "1 if etcd refuses this replica's writes for being over its quota, so that no standby can take over.",
		flag(state.Term.Session != nil && state.Term.Session.Full() != nil))
	o.gauge("streaming", "1 if this replica is publishing the source's changes.", flag(s.State == api.Streaming))
	for _, each := range []api.State{
		api.Starting, api.Standby, api.Connecting, api.Streaming, api.Behind, api.Disconnected, api.Halted, api.Stopping,
	} {
		o.gauge("state", "1 for the state that this replica is in.", flag(s.State == each), "state", string(each))
	}
	o.gauge("lag_seconds", "How far the stream is behind the source.", s.LagSeconds)
	o.gauge("members", "Replicas of the environment that this one knows of, itself included.", float64(len(s.Members)))
	o.gauge("warnings", "Warnings in the status document.", float64(len(s.Warnings)))
	o.counter("leader_changes_total", "Changes of leader that this replica has seen.", state.leaderChanges)
	for component, n := range state.errors {
		o.counter("errors_total", "Failed attempts, by where they failed.", n, "component", string(component))
	}
}

func (o output) progress(p *progress.Tracker) {
	var at float64
	if reading := p.Reading(); !reading.At.IsZero() {
		at = float64(reading.At.UnixMilli()) / 1000
	}
	o.gauge("last_progress_timestamp_seconds", "When the position last moved, or the source last said that it had nothing more.", at)
	for series, n := range p.Events() {
		o.counter("events_published_total", "Events that this replica has stored in the stream.",
			n, "db", series.DB, "table", series.Table, "op", series.Op)
	}
	o.counter("published_bytes_total", "Bytes of the events that this replica has stored.", p.Bytes.Load())
	o.counter("notices_published_total", "Notices that this replica has stored.", p.Notices.Load())
	o.counter("backfill_messages_published_total", "Messages of backfills that this replica has stored.", p.Backfills.Load())
	o.counter("stream_resets_total", "Times that the stream was found purged, replaced or cut short.", p.Resets.Load())
	o.counter("possible_repeats_total", "Stream resets after which events may have been published again.", p.Repeats.Load())
	o.counter("orphan_xa_commits_total", "Commits of XA transactions that were prepared before the position, and so are not in the stream.",
		p.Orphans.Load())
}

func (o output) snapshots(list []api.Snapshot) {
	count := map[api.SnapshotState]float64{}
	var running api.Snapshot
	for _, s := range list {
		count[s.State]++
		if s.State == api.Running {
			running = s
		}
	}
	o.gauge("snapshot_rows", "Rows that the running snapshot has published.", float64(running.Rows))
	o.gauge("snapshot_rows_estimate", "The source's guess at all the rows of the running snapshot.", float64(running.RowsEstimate))
	for _, state := range []api.SnapshotState{api.Queued, api.Running, api.Done, api.Failed, api.Cancelled} {
		o.gauge("snapshots", "Snapshots in the status document, by state.", count[state], "state", string(state))
	}
}

func (o output) gauge(name, help string, value float64, labels ...string) {
	o.send(prometheus.GaugeValue, name, help, value, labels)
}

func (o output) counter(name, help string, value uint64, labels ...string) {
	o.send(prometheus.CounterValue, name, help, float64(value), labels)
}

// send takes labels as pairs of name and value.
func (o output) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	desc := prometheus.NewDesc("binlogd_"+name, help, names, nil)
	metric, err := prometheus.NewConstMetric(desc, kind, value, values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	o <- metric
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
