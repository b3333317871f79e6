package pipeline

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestEitherHalfCanStallARunOnceItStreams(t *testing.T) {
	for _, c := range []struct{ streams, reads, writes, moved bool }{
		{},
		{reads: true, moved: true},
		{writes: true, moved: true},
		{streams: true, reads: true},
		{streams: true, writes: true},
		{streams: true, reads: true, writes: true, moved: true},
	} {
		var v Vitals
		nc := new(nats.Conn)
		v.nats.Store(nc)
		v.both.Store(c.streams)
		if c.reads {
			v.reading.Beat()
		}
		moved := v.Moved() // the halves need not move between the same two looks
		if c.writes {
			nc.InMsgs++
		}
		moved = v.Moved() || moved
		if moved != c.moved || v.Moved() {
			t.Errorf("%+v: moved is %v, or was said twice", c, moved)
		}
	}
}
