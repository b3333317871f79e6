package election_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestAMemberThatIsCutOffConfirmsNoTerm(t *testing.T) {
	t.Parallel()
	cluster := rig.ProxiedEtcdCluster(t)
	i := (slices.Index(cluster.Nodes, cluster.Leader(t)) + 1) % len(cluster.Nodes)
	stale := cluster.Nodes[i]
	majority := rig.EtcdServers{Nodes: slices.Delete(slices.Clone(cluster.Nodes), i, i+1)}
	near := group{t, (&rig.EtcdServers{Nodes: rig.Nodes{stale}}).Client(t), "/cut/"}
	far := group{t, majority.Client(t), "/cut/"}
	old, successor := near.join(longTTL), far.join(longTTL)
	near.must(old.Campaign(t.Context()))
	term := near.read().Term
	near.must(old.Commit(t.Context(), term))

	// The node dials its peers as they dial each other, so it is frozen for as long as they must talk.
	stale.Freeze(t)
	cluster.Peers[i].Refuse()
	for _, peer := range cluster.Peers {
		peer.Cut()
	}
	rig.Eventually(t, "the majority to change the leader", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := successor.HandOver(ctx, term, successor.ID()); !errors.Is(err, election.ErrNotLeader) {
			return errors.Join(errors.New("the term has not been seen to be over"), err)
		}
		return nil
	})
	for _, peer := range cluster.Peers {
		peer.Refuse()
	}
	stale.Thaw(t)
	_, err := near.client.Status(t.Context(), stale.Addr)
	near.must(err)

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if old.Commit(ctx, term) == nil {
		t.Error("a node without peers confirmed a term that is over")
	}

	for _, peer := range cluster.Peers {
		peer.Heal(t)
	}
	rig.Eventually(t, "the node to know that the term is over", func() error {
		err := old.Commit(t.Context(), term)
		if err == nil {
			t.Fatal("a node that is catching up confirmed a term that is over")
		}
		if !errors.Is(err, election.ErrNotLeader) {
			return fmt.Errorf("confirm: %w", err)
		}
		return nil
	})
}
