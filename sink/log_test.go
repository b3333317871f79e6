package sink_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/sink"
)

var current, old *rig.NATSServers

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) { current, old = rig.NATS(t), rig.OldNATS(t) })
}

// fixture is a test's own environment on a shared server.
type fixture struct {
	*testing.T
	js     jetstream.JetStream
	cfg    sink.Config
	name   string
	server *rig.NATSServers
}

func newFixture(t *testing.T, server *rig.NATSServers) fixture {
	t.Parallel()
	env := fmt.Sprintf("%s-%d", strings.NewReplacer("/", "-", ",", "").Replace(t.Name()), time.Now().UnixNano())
	return fixture{t, server.JetStream(t), sink.Config{Env: env, Timeout: 20 * time.Second}, "BINLOG_" + env, server}
}

// onBoth runs a test with fast ingest and without.
func onBoth(t *testing.T, test func(fixture)) {
	t.Parallel()
	t.Run("current", func(t *testing.T) { test(newFixture(t, current)) })
	t.Run("old", func(t *testing.T) { test(newFixture(t, old)) })
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) open() *sink.Log {
	f.Helper()
	log, err := sink.Open(f.Context(), f.js.Conn(), f.cfg)
	f.must(err)
	return log
}

func (f fixture) stream() jetstream.Stream {
	f.Helper()
	stream, err := f.js.Stream(f.Context(), f.name)
	f.must(err)
	return stream
}

// create makes the stream beforehand, as an operator would.
func (f fixture) create(change func(*jetstream.StreamConfig)) jetstream.StreamConfig {
	f.Helper()
	c := jetstream.StreamConfig{Name: f.name, Subjects: []string{"binlog." + f.cfg.Env + ".>", "binlogd." + f.cfg.Env + ".position"}}
	change(&c)
	stream, err := f.js.CreateStream(f.Context(), c)
	f.must(err)
	return stream.CachedInfo().Config
}

// events makes n messages whose ids count from first.
func (f fixture) events(first, n int) []sink.Message {
	msgs := make([]sink.Message, n)
	for i := range msgs {
		msgs[i] = sink.Message{Subject: "binlog." + f.cfg.Env + ".d.t.insert", ID: fmt.Sprint(first + i), Data: []byte("{}")}
	}
	return msgs
}

func TestOpenCreatesTheStream(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.cfg.MaxAge, f.cfg.MaxBytes = time.Hour, 1<<20
		if info, err := sink.Inspect(f.Context(), f.js.Conn(), f.cfg); info != nil || err != nil {
			f.Fatalf("before it exists: %v, %v", info, err)
		}
		log, fast := f.open(), f.server == current
		c := f.stream().CachedInfo().Config
		if c.Storage != jetstream.FileStorage || c.Retention != jetstream.LimitsPolicy || c.Discard != jetstream.DiscardOld {
			f.Errorf("created %+v", c)
		}
		if got, want := log.Limits(), (sink.Limits{Message: 128 << 10, Age: time.Hour, Bytes: 1 << 20, Batches: fast}); got != want {
			f.Errorf("limits %+v, want %+v", got, want)
		}
		if w := log.Warnings(); fast && len(w) > 0 || !fast && (len(w) != 1 || !strings.Contains(w[0], "slow")) {
			f.Errorf("warnings %q", w)
		}
	})
}

func TestOpenChangesNothingButFastIngest(t *testing.T) {
	onBoth(t, func(f fixture) {
		want := f.create(func(c *jetstream.StreamConfig) {
			c.Description, c.Metadata = "ours", map[string]string{"team": "data"}
			c.MaxAge, c.MaxMsgs, c.MaxMsgSize, c.MaxConsumers, c.Duplicates = time.Hour, 1<<53+1, 4096, 7, time.Second
			c.Compression, c.Discard, c.DenyDelete, c.AllowDirect = jetstream.S2Compression, jetstream.DiscardNew, true, true
			c.Subjects = append(c.Subjects, "extra."+f.cfg.Env)
		})
		f.cfg.MaxAge = time.Minute
		log := f.open()
		got := f.stream().CachedInfo().Config
		want.AllowBatchPublish = f.server == current
		// The server itself notes which API level the stream needs.
		delete(got.Metadata, "_nats.req.level")
		delete(want.Metadata, "_nats.req.level")
		if !reflect.DeepEqual(got, want) {
			f.Errorf("the stream became\n%+v, want\n%+v", got, want)
		}
		if lim := log.Limits(); lim.Batches != want.AllowBatchPublish || lim.Message != 4096 {
			f.Errorf("limits %+v", lim)
		}
		if !slices.ContainsFunc(log.Warnings(), func(w string) bool { return strings.Contains(w, "max_age 1h0m0s, not the configured 1m0s") }) {
			f.Errorf("warnings %q", log.Warnings())
		}
	})
}

func TestUnfitStreamsAreRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*jetstream.StreamConfig)
		remedy string
	}{
		"interest":      {func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy }, "limits retention"},
		"work queue":    {func(c *jetstream.StreamConfig) { c.Retention = jetstream.WorkQueuePolicy }, "limits retention"},
		"per subject":   {func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 5 }, "max_msgs_per_subject"},
		"async":         {func(c *jetstream.StreamConfig) { c.PersistMode = jetstream.AsyncPersistMode }, "persist_mode async"},
		"few bytes":     {func(c *jetstream.StreamConfig) { c.MaxBytes = 10_000 }, "raise its max_bytes"},
		"tiny messages": {func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1000 }, "raise its max_msg_size"},
		"no acks":       {func(c *jetstream.StreamConfig) { c.NoAck = true }, "delete it"},
		"no records":    {func(c *jetstream.StreamConfig) { c.Subjects = c.Subjects[:1] }, "lacks a subject"},
		"a few events":  {func(c *jetstream.StreamConfig) { c.Subjects[0] = strings.Replace(c.Subjects[0], ">", "*", 1) }, "lacks a subject"},
		"another name":  {func(c *jetstream.StreamConfig) { c.Name += "-other" }, "out of the other stream"},
		"transform": {func(c *jetstream.StreamConfig) {
			c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: c.Subjects[0], Destination: "x.>"}
		}, "remove the transform"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, current)
			made := f.create(c.change)
			if _, err := sink.Open(t.Context(), f.js.Conn(), f.cfg); !errors.Is(err, sink.ErrUnfit) || !strings.Contains(err.Error(), c.remedy) {
				t.Errorf("got %v, want a mention of %q", err, c.remedy)
			}
			f.name = made.Name
			if !reflect.DeepEqual(f.stream().CachedInfo().Config, made) {
				t.Error("the stream was changed")
			}
		})
	}
}

func TestSettingsThatTheServerCannotMeet(t *testing.T) {
	onBoth(t, func(f fixture) {
		replicated, huge := f.cfg, f.cfg
		replicated.Replicas, huge.MaxBytes = 3, 1<<60
		for key, cfg := range map[string]sink.Config{"nats.stream.replicas": replicated, "nats.stream.max_bytes": huge} {
			if _, err := sink.Open(f.Context(), f.js.Conn(), cfg); !errors.Is(err, sink.ErrUnfit) || !strings.Contains(err.Error(), key) {
				f.Errorf("got %v, want a mention of %s", err, key)
			}
		}
	})
}
