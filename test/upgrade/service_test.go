//go:build upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// The manual's permissions are for this environment.
const feedEnv = "prod"

// feed publishes events as binlogd would, so that tests of consumers need no MySQL.
type feed struct {
	nats   *rig.NATSServers
	js     jetstream.JetStream
	random *rand.Rand
	tick   int64
}

// newFeed creates a stream with a copy on each node.
func newFeed(t rig.T, servers *rig.NATSServers, seed uint64) *feed {
	t.Helper()
	f := &feed{nats: servers, js: servers.JetStream(t), random: rand.New(rand.NewPCG(seed, 0))}
	rig.Eventually(t, "the stream to be created", func() error {
		_, err := f.js.CreateStream(t.Context(), jetstream.StreamConfig{
			Name: event.StreamName(feedEnv), Subjects: []string{event.Subjects(feedEnv)}, Replicas: len(servers.Nodes),
		})
		return err
	})
	return f
}

// next makes an event. Most are updates for the instances. Some have no function, and some are outside the durable's filter.
func (f *feed) next(t rig.T) *nats.Msg {
	const keys = 40
	f.tick++
	key := f.random.IntN(keys)
	image := func(tick int64) json.RawMessage { return fmt.Appendf(nil, `{"id":%d,"tick":%d}`, key, tick) }
	gtid := fmt.Sprint("3e11fa47-71ca-11e1-9e33-c80aa9429562:", f.tick)
	e := event.Event{
		ID: gtid + ":0", Op: event.Update, DB: "shop", Table: "orders", GTID: gtid, Time: time.Now().UTC(), Commit: true,
		Key: fmt.Appendf(nil, `{"id":%d}`, key), Before: image(0), After: image(f.tick), Changed: []string{"tick"},
	}
	switch f.random.IntN(20) {
	case 0:
		e.Table = "customers"
	case 1:
		e.Op = event.Insert
		e.Before, e.Changed = nil, nil
	}
	data, err := json.Marshal(e)
	check(t, err)
	return &nats.Msg{Subject: event.Subject(feedEnv, e.DB, e.Table, e.Op), Header: nats.Header{event.HeaderID: {e.ID}}, Data: data}
}

// burst sends n events and returns the sequence of the last. After an error, any of them may have been stored. That does
// no harm, since audits go by what the stream holds.
func (f *feed) burst(t rig.T, n int, timeout time.Duration) (uint64, error) {
	for range n - 1 {
		if err := f.js.Conn().PublishMsg(f.next(t)); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	ack, err := f.js.PublishMsg(ctx, f.next(t))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// fill stores a backlog of n events.
func (f *feed) fill(t rig.T, n int) {
	t.Helper()
	_, err := f.burst(t, n, rig.Patience)
	check(t, err)
}

// updates reads from the stream what the instances must handle.
func (f *feed) updates(t rig.T) []update {
	t.Helper()
	var updates []update
	for _, m := range rig.NewStream(t, f.nats.Conn(t), feedEnv).Read(t, 1) {
		if m.Table == "orders" && m.Op == event.Update {
			r := decodeRow(t, m.After)
			updates = append(updates, update{sequence: m.Sequence, key: r.ID, tick: r.Tick})
		}
	}
	return updates
}

// service is the instances of testdata/instance that share one durable. Its exported fields are their handler.Config.
type service struct {
	Env, Name   string
	AckWait     time.Duration
	Concurrency int

	journal   *journal
	instances []*instance
}

func newService(t rig.T, name string, ackWait time.Duration) *service {
	return &service{Env: feedEnv, Name: name, AckWait: ackWait, journal: newJournal(t)}
}

// instance is a process of a service.
type instance struct {
	*rig.Process
	build  build
	starts int
}

// startedLine is what an instance prints once it can be stopped tidily.
const startedLine = "started\n"

func (s *service) start(t rig.T, b build, natsURL string, flags ...string) *instance {
	t.Helper()
	config, err := json.Marshal(s)
	check(t, err)
	name := fmt.Sprint(b.name, "-", len(s.instances)+1)
	flags = append(flags, "-nats", natsURL, "-config", string(config), "-journal", s.journal.file.Name(), "-name", name)
	in := &instance{Process: rig.Program(t, name, nil, b.instance, flags...), build: b}
	in.awaitStart(t)
	s.instances = append(s.instances, in)
	return in
}

func (in *instance) restart(t rig.T) {
	t.Helper()
	in.Launch(t)
	in.awaitStart(t)
}

func (in *instance) awaitStart(t rig.T) {
	t.Helper()
	in.starts++
	rig.Eventually(t, in.Name+" to start", func() error {
		if strings.Count(in.Log(t), startedLine) < in.starts {
			return errors.New("it has not said so")
		}
		return nil
	})
}

func (in *instance) stopTidily(t rig.T) {
	t.Helper()
	if code := in.Stop(t); code != 0 {
		t.Fatalf("%s exits with %d", in.Name, code)
	}
}

// finish waits until the updates are handled, stops the instances and audits their calls.
func (s *service) finish(t rig.T, updates []update) tally {
	t.Helper()
	audit := func() (tally, error) {
		// Run returns a Gap, and the instance then prints it and ends.
		for _, in := range s.instances {
			if strings.Contains(in.Log(t), "may have lost events") {
				t.Fatalf("%s reports a gap, though the stream has lost nothing", in.Name)
			}
		}
		calls, _ := s.journal.read(t)
		return auditCalls(updates, calls, s.Concurrency > 1)
	}
	rig.Eventually(t, "every event to be handled", func() error {
		_, err := audit()
		if !errors.Is(err, errNotHandled) {
			check(t, err)
		}
		return err
	})
	for _, in := range s.instances {
		if in.Running() {
			in.stopTidily(t)
		}
	}
	result, err := audit()
	check(t, err)
	return result
}
