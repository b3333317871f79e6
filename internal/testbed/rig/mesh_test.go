package rig_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestMeshBlocksOneWayBetweenNATSNodes(t *testing.T) {
	t.Parallel()
	servers := rig.MeshedNATSCluster(t)
	a, b := rig.Connect(t, servers.Nodes[0].Addr), rig.Connect(t, servers.Nodes[1].Addr)
	atA, errA := a.SubscribeSync("a")
	atB, errB := b.SubscribeSync("b")
	if err := errors.Join(errA, errB); err != nil {
		t.Fatal(err)
	}
	reachA := func() error {
		sent := b.Publish("a", nil)
		_, err := atA.NextMsg(100 * time.Millisecond)
		return errors.Join(sent, err)
	}
	rig.Eventually(t, "a message to a", reachA)
	rig.Eventually(t, "a message to b", func() error {
		sent := a.Publish("b", nil)
		_, err := atB.NextMsg(100 * time.Millisecond)
		return errors.Join(sent, err)
	})

	servers.Mesh.Block(0, 1)
	if err := errors.Join(a.Publish("b", []byte("held")), a.Flush()); err != nil {
		t.Fatal(err)
	}
	held := func() error {
		msg, err := atB.NextMsg(300 * time.Millisecond)
		for err == nil && string(msg.Data) != "held" {
			msg, err = atB.NextMsg(300 * time.Millisecond)
		}
		return err
	}
	rig.Eventually(t, "a message in the open direction", reachA)
	if held() == nil {
		t.Fatal("a message got round the mesh")
	}
	servers.Mesh.Heal(t)
	rig.Eventually(t, "the message that was held", held)
}

func TestMeshCutsOffAnEtcdNode(t *testing.T) {
	t.Parallel()
	servers := rig.MeshedEtcdCluster(t)
	put := func(node int) error {
		client, err := clientv3.NewFromURL(servers.Endpoints()[node])
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = client.Put(ctx, "key", fmt.Sprint(node))
		return err
	}
	for _, other := range []int{1, 2} {
		servers.Mesh.Block(0, other)
		servers.Mesh.Block(other, 0)
	}
	rig.Eventually(t, "the majority to take a write", func() error { return put(1) })
	if put(0) == nil {
		t.Fatal("a write got round the mesh")
	}
	servers.Mesh.Heal(t)
	rig.Eventually(t, "the node to take a write again", func() error { return put(0) })
}
