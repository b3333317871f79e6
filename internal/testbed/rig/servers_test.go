package rig_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestEtcdClusterElectsAgainAndCanBeWiped(t *testing.T) {
	t.Parallel()
	etcd := rig.EtcdCluster(t)
	client := etcd.Client(t)
	rig.Eventually(t, "a write", func() error { // one that meets an election fails
		_, err := client.Put(t.Context(), "k", "v")
		return err
	})
	first := etcd.Leader(t)
	first.Kill(t)
	if etcd.Leader(t) == first {
		t.Error("a killed node still leads")
	}
	etcd.Kill(t)
	etcd.Wipe(t)
	etcd.Start(t)
	if got, err := etcd.Client(t).Get(t.Context(), "k"); err != nil || got.Count != 0 {
		t.Errorf("after a wipe: %v, %v", got, err)
	}
}

func TestNATSClusterTakesConfigAndHoldsAReplicatedStream(t *testing.T) {
	t.Parallel()
	nats := rig.NATSCluster(t, "max_payload: 64KB", "jetstream { max_file_store: 64MB }")
	js := nats.JetStream(t)
	if got := js.Conn().MaxPayload(); got != 64<<10 {
		t.Errorf("max_payload is %d", got)
	}
	if log := nats.Nodes[0].Log(t); !strings.Contains(log, "64.00 MB") {
		t.Errorf("the server does not mention its storage limit:\n%s", log)
	}
	rig.Eventually(t, "a stream", func() error {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: 3})
		return err
	})
	first := nats.StreamLeader(t, "S")
	first.Stop(t)
	if nats.StreamLeader(t, "S") == first {
		t.Error("a stopped node still leads")
	}
}

func TestRunReportsAnExitThatNobodyAskedFor(t *testing.T) {
	t.Parallel()
	err := rig.Run(t.Context(), func(t rig.T) {
		node := rig.NATS(t).Nodes[0]
		if err := syscall.Kill(node.PID(), syscall.SIGKILL); err != nil {
			t.Fatalf("%v", err)
		}
		rig.Eventually(t, "the exit", func() error {
			if node.Running() {
				return errors.New("still running")
			}
			return nil
		})
	})
	if err == nil || !strings.Contains(err.Error(), "ended by itself") {
		t.Errorf("got %v", err)
	}
}

func TestRunCleansUpAfterAFatalFailure(t *testing.T) {
	t.Parallel()
	var steps []string
	err := rig.Run(context.Background(), func(t rig.T) {
		t.Cleanup(func() { steps = append(steps, "first") })
		t.Cleanup(func() { steps = append(steps, "second") })
		t.Fatalf("broken") //nolint:revive // that the next line is never reached is the point
		steps = append(steps, "after the failure")
	})
	if got := strings.Join(steps, ", "); err == nil || got != "second, first" {
		t.Errorf("got %v and the steps %q", err, got)
	}
}
