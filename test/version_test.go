package test

import (
	"context"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const laterFormat = `{"v":4,"position":"in a form that is yet to come"}`

// expectNoCampaign requires that the replica says why it stays out, and that nobody takes the leader's key for a while.
func (f *fixture) expectNoCampaign(t *testing.T, r *rig.Replica) {
	t.Helper()
	aloof := func(s api.Status) bool {
		return s.State == api.Halted && s.EnvState == api.Leaderless && len(s.Members) == 1 && strings.Contains(s.Error, "format version 4")
	}
	r.AwaitStatus(t, "stay out, and name the version", aloof)
	awaitHalt(t, r, "format version 4")

	ctx, cancel := context.WithTimeout(t.Context(), time.Second) // several times the pause between campaigns
	defer cancel()
	for resp := range f.etcd.Client(t).Watch(ctx, f.etcdKey("leader"), clientv3.WithFilterDelete()) {
		if len(resp.Events) > 0 {
			t.Fatal("the replica campaigned")
		}
	}
	if s := r.Status(t); !aloof(s) {
		t.Errorf("the status has become %+v", s)
	}
}

func TestLaterFormatVersion(t *testing.T) {
	t.Parallel()
	// rolledBack gives an environment that has run, and whose replica is down.
	rolledBack := func(t *testing.T) (*fixture, *rig.Replica) {
		f := shared.newFixture(t, "version").steady()
		r := f.Start(t, "a")
		r.Await(t, api.Streaming)
		f.ledger.Sync(t, f.stream)
		stopCleanly(t, r)
		f.ledger.Insert(t, 3)
		return f, r
	}

	t.Run("in etcd", func(t *testing.T) {
		t.Parallel()
		f, r := rolledBack(t)
		client, key, count := f.etcd.Client(t), f.etcdKey("checkpoint"), f.stream.Count(t)
		_, err := client.Put(t.Context(), key, laterFormat)
		must(t, err)
		r.Start(t)
		f.expectNoCampaign(t, r)
		f.expectCount(t, count)

		removed, err := client.Delete(t.Context(), key, clientv3.WithPrevKV())
		must(t, err)
		if got := string(removed.PrevKvs[0].Value); got != laterFormat {
			t.Errorf("the key was overwritten with %s", got)
		}
		f.ledger.Audit(t, f.stream)
	})

	t.Run("in the stream", func(t *testing.T) {
		t.Parallel()
		f, r := rolledBack(t)
		js := f.nats.JetStream(t)
		known, err := f.handle(t).GetLastMsgForSubject(t.Context(), f.recordSubject())
		must(t, err)
		ack, err := js.Publish(t.Context(), f.recordSubject(), []byte(laterFormat))
		must(t, err)
		r.Start(t)
		f.expectNoCampaign(t, r)
		if last := f.handle(t).CachedInfo().State.LastSeq; last != ack.Sequence {
			t.Errorf("%d messages follow the record", last-ack.Sequence)
		}

		_, err = js.Publish(t.Context(), f.recordSubject(), known.Data)
		must(t, err)
		r.Post(t, "/v1/connect", "")
		f.ledger.Audit(t, f.stream)
	})
}
