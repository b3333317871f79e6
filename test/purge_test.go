package test

import (
	"testing"

	"github.com/binlogd/binlogd/internal/api"
)

// Such a stream loses old records in ordinary use too, and the load brings a new one before the leader looks.
func TestStreamWithASizeLimitPurgedUnderLoad(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "limited").steady()
	f.Settings["nats.stream.max_bytes"] = "64MiB"
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	must(t, f.handle(t).Purge(t.Context()))
	f.ledger.Insert(t, 2100)
	awaitReset(t, r, "the stream was purged")
	f.ledger.Audit(t, f.stream)
}
