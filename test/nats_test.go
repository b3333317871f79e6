package test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestNATSFaults(t *testing.T) {
	t.Parallel()
	s := shared
	s.nats = rig.NATS(t, "jetstream { max_file_store: 32MB }") // which the writer alone must not fill, however long the test takes
	f, server := s.newFixture(t, "nats").impatient("nats.timeout"), s.nats.Nodes[0]
	r := f.startLinked(t, "a")
	r.Await(t, api.Streaming)

	f.survive(t, "restarted", func(t *testing.T, writer *rig.Writer) {
		server.Stop(t)
		writer.Advance(t, 5)
		server.Start(t)
	})
	f.survive(t, "killed", func(t *testing.T, _ *rig.Writer) {
		f.ledger.Insert(t, 500)
		server.Kill(t)
		awaitError(t, r.Replica, "NATS")
		server.Start(t)
	})
	f.survive(t, "frozen", func(t *testing.T, _ *rig.Writer) {
		server.Freeze(t)
		awaitError(t, r.Replica, "NATS")
		awaitGrowingLag(t, r.Replica)
		server.Thaw(t)
	})
	// No batch gets through within nats.timeout, and the stream must advance all the same.
	// Each new run reads the stream's tail over that link too, which a writer would keep lengthening.
	step(t, "slow", func(t *testing.T) {
		r.links["NATS"].Throttle(128 << 10)
		f.ledger.Insert(t, 750)
		f.ledger.Sync(t, f.stream)
		r.links["NATS"].Heal(t)
		f.ledger.Audit(t, f.stream)
	})
	// A writer could pass the limit before it is set, and NATS would then remove the oldest messages.
	step(t, "stream full", func(t *testing.T) {
		js, info := f.nats.JetStream(t), f.handle(t).CachedInfo()
		tight := info.Config
		tight.Discard, tight.MaxMsgs = jetstream.DiscardNew, int64(info.State.Msgs)+100
		_, err := js.UpdateStream(t.Context(), tight)
		must(t, err)
		f.ledger.Insert(t, 200)
		awaitError(t, r.Replica, "full")
		f.ledger.Insert(t, 3)
		awaitGrowingLag(t, r.Replica)
		_, err = js.UpdateStream(t.Context(), info.Config)
		must(t, err)
		f.ledger.Audit(t, f.stream)
	})
	f.survive(t, "storage full", func(t *testing.T, _ *rig.Writer) {
		js := f.nats.JetStream(t)
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ballast"})
		must(t, err)
		for size := 512 << 10; size >= 1<<10; {
			if _, err := js.Publish(t.Context(), "ballast", make([]byte, size)); err != nil {
				size /= 2
			}
		}
		awaitError(t, r.Replica, "full")
		must(t, js.DeleteStream(t.Context(), "ballast"))
	})
	f.survive(t, "tail lost", func(t *testing.T, _ *rig.Writer) {
		server.Stop(t)
		backup := server.Backup(t)
		server.Start(t)
		for range 2 { // the second follows an acknowledgement
			f.ledger.Sync(t, f.stream)
		}
		server.Kill(t)
		server.Restore(t, backup)
		server.Start(t)
		awaitReset(t, r.Replica, "lost its messages")
		r.AwaitMetric(t, "binlogd_possible_repeats_total", atLeast(1))
	})
}

// awaitReset requires that damage to the stream shows in status, the log and a metric.
func awaitReset(t *testing.T, r *rig.Replica, phrase string) {
	t.Helper()
	awaitWarning(t, r, phrase)
	r.AwaitMetric(t, "binlogd_stream_resets_total", atLeast(1))
	if !strings.Contains(r.Log(t), phrase) {
		t.Errorf("the log does not say %q", phrase)
	}
}

func awaitWarning(t *testing.T, r *rig.Replica, phrase string) {
	t.Helper()
	r.AwaitStatus(t, "warn that "+phrase, func(s api.Status) bool { return strings.Contains(strings.Join(s.Warnings, "\n"), phrase) })
}

func TestNATSClusterLosesTheStreamsLeader(t *testing.T) {
	t.Parallel()
	s := shared
	s.nats = rig.NATSCluster(t)
	f := s.newFixture(t, "cluster").impatient("nats.timeout")
	f.startPair(t)
	if n := f.handle(t).CachedInfo().Config.Replicas; n != 3 {
		t.Fatalf("on a cluster the stream has %d replicas", n)
	}
	name := event.StreamName(f.Name)

	f.survive(t, "steps down", func(t *testing.T, _ *rig.Writer) {
		old := f.nats.StreamLeader(t, name)
		conn := f.nats.Conn(t)
		rig.Eventually(t, "another node to lead the stream", func() error {
			if f.nats.StreamLeader(t, name) != old {
				return nil
			}
			_, err := conn.Request(jetstream.DefaultAPIPrefix+"STREAM.LEADER.STEPDOWN."+name, nil, 5*time.Second)
			return errors.Join(err, errors.New("it is the same"))
		})
	})
	f.survive(t, "is killed", func(t *testing.T, _ *rig.Writer) {
		leader := f.nats.StreamLeader(t, name)
		f.ledger.Insert(t, 2000)
		leader.Kill(t)
	})
}

func TestStreamPurgedOrDeleted(t *testing.T) {
	t.Parallel()
	const purged, deleted = "purged", "deleted"
	for _, c := range []struct {
		name, damage string
		// stop, if set, takes the replica down for the time of the damage.
		stop func(*testing.T, *rig.Replica)
		// exact is set where etcd's copy of the position cannot be behind.
		exact bool
	}{
		{"purged under the leader", purged, nil, true},
		{"deleted under the leader", deleted, nil, true},
		{"purged after a stop", purged, stopCleanly, true},
		{"purged after a crash", purged, func(t *testing.T, r *rig.Replica) { r.Kill(t) }, false},
		{"deleted after a crash", deleted, func(t *testing.T, r *rig.Replica) { r.Kill(t) }, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "reset").steady()
			r := f.Start(t, "a")
			r.Await(t, api.Streaming)
			f.ledger.Insert(t, 10)
			earlier := f.ledger.Audit(t, f.stream)
			r.AwaitMetric(t, "binlogd_events_published_total", is(float64(len(earlier))))

			if c.stop != nil {
				c.stop(t, r)
				f.expireLeader(t)
			}
			if c.damage == purged {
				must(t, f.handle(t).Purge(t.Context()))
			} else {
				must(t, f.nats.JetStream(t).DeleteStream(t.Context(), event.StreamName(f.Name)))
			}
			if c.stop != nil {
				f.ledger.Insert(t, 3)
				r.Start(t)
			}
			awaitReset(t, r, "the stream was "+c.damage)

			f.ledger.Sync(t, f.stream)
			later := f.stream.Read(t, 1)
			fresh := slices.DeleteFunc(slices.Clone(later), func(m rig.Message) bool {
				return slices.ContainsFunc(earlier, func(old rig.Message) bool { return old.ID == m.ID })
			})
			f.ledger.AuditMessages(t, append(earlier, fresh...))
			repeats := len(later) - len(fresh)
			if repeats > 0 && c.exact {
				t.Errorf("%d events were repeated", repeats)
			}
			if repeats > 0 || c.damage == deleted {
				awaitReset(t, r, "may see repeats")
				r.AwaitMetric(t, "binlogd_possible_repeats_total", atLeast(1))
			} else if c.exact {
				awaitReset(t, r, "no repeats")
				r.AwaitMetric(t, "binlogd_possible_repeats_total", is(0))
			}
		})
	}
}

// If such a stream stored a standby's question, it would shut out the leader.
func TestUsersStreamCapturesAllOfBinlogdsSubjects(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "wide").steady()
	own := "binlogd." + f.Name + ".>"
	stream, err := f.nats.JetStream(t).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: event.StreamName(f.Name), Subjects: []string{event.Subjects(f.Name), own},
	})
	must(t, err)
	a, b := f.startPair(t)
	awaitWarning(t, a, "stores all of "+own)

	f.survive(t, "a standby is asked for the status", func(t *testing.T, writer *rig.Writer) {
		for range 10 {
			b.Await(t, api.Standby)
			writer.Advance(t, 3)
		}
		if n := failures(t, a); n != 0 {
			t.Errorf("the leader failed %v times", n)
		}
	})
	f.survive(t, "the leader is killed", func(t *testing.T, _ *rig.Writer) {
		f.killLeader(t, a)
	})
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(own))
	must(t, err)
	if got := slices.Collect(maps.Keys(info.State.Subjects)); !slices.Equal(got, []string{f.recordSubject()}) {
		t.Errorf("the stream stored messages on %q", got)
	}
}
