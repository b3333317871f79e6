package rig_test

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestAFrozenServerAnswersNothing(t *testing.T) {
	t.Parallel()
	nats := rig.NATS(t)
	conn := nats.Conn(t)
	for range 30 {
		if err := conn.FlushTimeout(rig.Patience); err != nil {
			t.Fatal(err)
		}
		nats.Nodes[0].Freeze(t)
		if conn.FlushTimeout(20*time.Millisecond) == nil {
			t.Fatal("it has answered a ping")
		}
		nats.Nodes[0].Thaw(t)
	}
}
