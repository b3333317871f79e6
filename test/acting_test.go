package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestALeaderGoesOnWithoutEtcd(t *testing.T) {
	t.Parallel()
	s := shared
	s.etcd = rig.Etcd(t, "--heartbeat-interval=20", "--election-timeout=200")
	f, etcd := s.newFixture(t, "acting"), s.etcd.Nodes[0]
	toSource, toNATS := rig.NewProxy(t, f.mysql.Addr), rig.NewProxy(t, f.nats.Nodes[0].Addr)
	f.Settings["source.url"], f.Settings["nats.url"] = rig.SourceURL(toSource.Addr), "nats://"+toNATS.Addr
	f.Settings["etcd.lease_ttl"], f.Settings["etcd.fast_takeover"] = "3s", "false"
	f.startPair(t)
	awaitDisconnect := func(t *testing.T, reason string) {
		t.Helper()
		for _, r := range f.Replicas {
			r.AwaitStatus(t, "see the disconnect", func(s api.Status) bool {
				return s.EnvState == api.Disconnected && s.Disconnect != nil && s.Disconnect.Reason == reason
			})
		}
	}

	f.survive(t, "etcd is down", func(t *testing.T, writer *rig.Writer) {
		etcd.Kill(t)
		f.expectNoFailover(t, writer)
	})
	for name, link := range map[string]*rig.Proxy{"MySQL": toSource, "NATS": toNATS} {
		f.survive(t, name+" is gone for a while too", func(t *testing.T, writer *rig.Writer) {
			leader := f.Await(t, api.Streaming)
			link.Refuse()
			link.Cut()
			leader.Await(t, api.Connecting)
			link.Heal(t)
			f.expectNoFailover(t, writer)
		})
	}
	f.Start(t, "late")
	f.survive(t, "any replica takes orders, also a new one", func(t *testing.T, writer *rig.Writer) {
		for _, r := range f.Replicas {
			retryOrder(t, r, "/v1/disconnect", `{"reason": "`+r.Name+`"}`)
			awaitDisconnect(t, r.Name)
			count := f.stream.Count(t)
			writer.Advance(t, 3)
			f.expectCount(t, count)
			retryOrder(t, r, "/v1/connect", "")
			f.ledger.Sync(t, f.stream)
		}
		if code, body := f.Replicas[1].Request(t, http.MethodPost, "/v1/switchover", ""); code != http.StatusServiceUnavailable {
			t.Errorf("without etcd, a switchover gets %d: %s", code, body)
		}
	})
	f.survive(t, "an order holds when etcd returns", func(t *testing.T, writer *rig.Writer) {
		retryOrder(t, f.Replicas[1], "/v1/disconnect", `{"reason": "outlasts"}`)
		count := f.stream.Count(t)
		etcd.Start(t)
		client := f.etcd.Client(t)
		f.Replicas[0].AwaitStatus(t, "see etcd hold the order", func(s api.Status) bool {
			resp, err := client.Get(t.Context(), f.etcdKey("control"))
			return err == nil && len(resp.Kvs) == 1 && strings.Contains(string(resp.Kvs[0].Value), "outlasts") && len(s.Members) == 3
		})
		retryOrder(t, f.Replicas[2], "/v1/switchover", `{"to": "late"}`)
		awaitDisconnect(t, "outlasts")
		writer.Advance(t, 3)
		f.expectCount(t, count)
		retryOrder(t, f.Replicas[0], "/v1/connect", "")
	})
}

func TestALeaderThatAloneLacksEtcdIsSucceeded(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"idle", "busy"} {
		t.Run(load, func(t *testing.T) {
			t.Parallel()
			f := shared.newFixture(t, "alone").steady()
			toEtcd := rig.NewProxy(t, f.etcd.Nodes[0].Addr)
			old := f.Start(t, "old", rig.Settings{"etcd.endpoints": "http://" + toEtcd.Addr, "etcd.lease_ttl": "3s"})
			old.Await(t, api.Streaming)
			// From so far away, a successor's view of the stream's end is out of date unless the old leader pauses.
			toNATS := rig.NewProxy(t, f.nats.Nodes[0].Addr)
			toNATS.Delay(writerPause)
			successor := f.Start(t, "successor", rig.Settings{"nats.url": "nats://" + toNATS.Addr})
			awaitReady(t, successor)
			stopWriting := func() {}
			if load == "busy" {
				stopWriting = f.ledger.StartWriter(t, writerPause/4).Stop
			}

			toEtcd.BlackHole()
			successor.Await(t, api.Streaming)
			old.AwaitStatus(t, "follow its successor", func(s api.Status) bool {
				return s.State == api.Starting && s.Leader == "successor" && s.EnvState == api.Streaming
			})
			old.AwaitMetric(t, "binlogd_leader", is(0))
			stopWriting()
			old.Post(t, "/v1/disconnect", "")
			successor.Await(t, api.Disconnected)
			successor.Post(t, "/v1/connect", "")
			toEtcd.Heal(t)
			old.Await(t, api.Standby)
			f.ledger.Audit(t, f.stream)
		})
	}
}

// The order waits in the frozen leader's socket, and that still takes itself for the leader when it wakes.
func TestAnOrderThatAFrozenLeaderReadsLateUndoesNoLaterOne(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "lateorder").steady()
	f.Settings["etcd.lease_ttl"], f.Settings["etcd.fast_takeover"] = longLease, "true"
	toEtcd, nowhere := rig.NewProxy(t, f.etcd.Nodes[0].Addr), rig.NewProxy(t, f.etcd.Nodes[0].Addr)
	nowhere.Refuse()
	old := f.Start(t, "old", rig.Settings{"etcd.endpoints": "http://" + toEtcd.Addr})
	old.Await(t, api.Streaming)
	successor := f.Start(t, "successor")
	sender := f.Start(t, "sender", rig.Settings{"etcd.endpoints": "http://" + nowhere.Addr})
	awaitHeard(t, successor)

	old.Freeze(t)
	toEtcd.BlackHole()
	successor.Await(t, api.Streaming)
	retryOrder(t, sender, "/v1/disconnect", "")
	successor.Post(t, "/v1/connect", "")
	old.Thaw(t)
	old.AwaitStatus(t, "read the order", func(s api.Status) bool { return s.Disconnect != nil })
	toEtcd.Heal(t)
	old.AwaitStatus(t, "follow the later order", func(s api.Status) bool {
		return s.State == api.Standby && s.Disconnect == nil && s.EnvState == api.Streaming
	})
}

// Under a long lease, a request to etcd may take longer than a run may stand still.
func TestARunThatEndsWhileEtcdHangsIsNotWedged(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "hangs")
	toEtcd := rig.NewProxy(t, f.etcd.Nodes[0].Addr)
	a := f.Start(t, "a", rig.Settings{"etcd.endpoints": "http://" + toEtcd.Addr, "etcd.lease_ttl": longLease})
	a.Await(t, api.Streaming)
	a.Post(t, "/v1/disconnect", `{"for": "1s"}`)
	toEtcd.BlackHole()
	a.Await(t, api.Streaming)
	toEtcd.Heal(t)
}
