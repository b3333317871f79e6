package rig

import (
	"context"
	"fmt"
	"time"
)

// ConsumerLeader waits until a running node of a cluster leads the consumer.
func (s *NATSServers) ConsumerLeader(t T, stream, consumer string) *Node {
	t.Helper()
	js := s.JetStream(t)
	var leader *Node
	Eventually(t, "consumer "+consumer+" to have a leader", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		handle, err := js.Consumer(ctx, stream, consumer)
		if err != nil {
			return err
		}
		cluster := handle.CachedInfo().Cluster
		for _, n := range s.Nodes {
			if n.Running() && cluster != nil && cluster.Leader == n.natsName() {
				leader = n
				return nil
			}
		}
		return fmt.Errorf("its cluster is %+v", cluster)
	})
	return leader
}
