package test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// expectNoFailover requires that the stream goes on without etcd, and that everybody says what is missing.
func (f *fixture) expectNoFailover(t *testing.T, writer *rig.Writer) {
	t.Helper()
	for _, r := range f.Replicas {
		r.AwaitStatus(t, "see a leader that streams without etcd", func(s api.Status) bool {
			return s.EnvState == api.Streaming && s.Leader != "" && s.Error == "" &&
				strings.Contains(strings.Join(s.Warnings, ""), "no failover while")
		})
		r.AwaitMetric(t, "binlogd_etcd_session", is(0))
		for _, path := range []string{"/healthz", "/readyz"} {
			if code, body := r.Request(t, http.MethodGet, path, ""); code != http.StatusOK {
				t.Errorf("without etcd, %s answers %d: %s", path, code, body)
			}
		}
	}
	writer.Advance(t, 5)
	f.ledger.Sync(t, f.stream)
}

func TestEtcdFaults(t *testing.T) {
	t.Parallel()
	s := shared
	s.etcd = rig.Etcd(t, "--heartbeat-interval=20", "--election-timeout=200")
	f, server := s.newFixture(t, "etcd"), s.etcd.Nodes[0]
	f.Settings["etcd.lease_ttl"] = "3s"

	// The environment keeps an id that it could not derive again.
	const serverID = 4242
	a := f.Start(t, "a", rig.Settings{"source.server_id": formatID(serverID)})
	a.Await(t, api.Streaming)
	stopCleanly(t, a)
	a.Set(rig.Settings{"source.server_id": ""})
	a.Start(t)
	f.Start(t, "b")
	awaitAll := func(t *testing.T, state api.State, reason string) {
		t.Helper()
		for _, r := range f.Replicas {
			r.AwaitStatus(t, "see the environment "+string(state), func(s api.Status) bool {
				return s.EnvState == state && s.Error == "" && len(s.Members) == 2 && (state != api.Streaming || s.ServerID == serverID) &&
					(s.Disconnect == nil && reason == "" || s.Disconnect != nil && s.Disconnect.Reason == reason)
			})
		}
	}
	awaitAll(t, api.Streaming, "")

	// The backup holds an old position, an old order, and leases of its own.
	retryOrder(t, a, "/v1/disconnect", `{"reason": "old"}`)
	server.Stop(t)
	backup := server.Backup(t)
	server.Start(t)
	retryOrder(t, a, "/v1/connect", "")

	f.survive(t, "restarted", func(t *testing.T, _ *rig.Writer) {
		server.Stop(t)
		server.Start(t)
	})

	for name, lose := range map[string]func(*testing.T){
		"wiped":    func(t *testing.T) { server.Wipe(t) },
		"restored": func(t *testing.T) { server.Restore(t, backup) },
	} {
		f.survive(t, name+" under running replicas", func(t *testing.T, _ *rig.Writer) {
			server.Kill(t)
			lose(t)
			server.Start(t)
			f.awaitCheckpoint(t)
			awaitAll(t, api.Streaming, "")
		})
		// With the replicas gone too, only the stream remembers.
		f.survive(t, name+" during a disconnect", func(t *testing.T, writer *rig.Writer) {
			retryOrder(t, a, "/v1/disconnect", `{"reason": "new"}`)
			awaitAll(t, api.Disconnected, "new")
			count := f.stream.Count(t)
			for _, r := range f.Replicas {
				r.Kill(t)
			}
			server.Kill(t)
			lose(t)
			server.Start(t)
			for _, r := range f.Replicas {
				r.Start(t)
			}
			awaitAll(t, api.Disconnected, "new")
			writer.Advance(t, 5)
			f.expectCount(t, count)
			retryOrder(t, a, "/v1/connect", "")
			awaitAll(t, api.Streaming, "")
		})
	}
}

// awaitCheckpoint waits until etcd holds a position that was written from now on.
func (f *fixture) awaitCheckpoint(t *testing.T) {
	t.Helper()
	client, now := f.etcd.Client(t), time.Now()
	rig.Eventually(t, "a new checkpoint", func() error {
		resp, err := client.Get(t.Context(), f.etcdKey("checkpoint"))
		if err != nil || len(resp.Kvs) == 0 {
			return errors.Join(err, errors.New("there is none"))
		}
		c, err := record.Decode[record.Checkpoint](resp.Kvs[0].Value)
		if err == nil && c.Time.Before(now) {
			return fmt.Errorf("it is %s", resp.Kvs[0].Value)
		}
		return err
	})
}

func TestEtcdClusterFaults(t *testing.T) {
	t.Parallel()
	s := shared
	s.etcd = rig.EtcdCluster(t)
	f := s.newFixture(t, "quorum")
	f.startPair(t)

	f.survive(t, "leader lost", func(t *testing.T, _ *rig.Writer) {
		f.etcd.Leader(t).Kill(t)
		// Streaming alone needs no etcd for a while; a handover does.
		rig.Eventually(t, "a switchover on the two nodes that are left", func() error {
			if code, body := f.Await(t, api.Streaming).Request(t, http.MethodPost, "/v1/switchover", ""); code != http.StatusOK {
				return fmt.Errorf("%d: %s", code, body)
			}
			return nil
		})
	})
	f.survive(t, "quorum lost and regained", func(t *testing.T, writer *rig.Writer) {
		f.etcd.Leader(t).Kill(t)
		f.expectNoFailover(t, writer)
		f.etcd.Start(t)
	})
}
