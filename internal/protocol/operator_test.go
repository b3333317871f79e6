package protocol

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestARewindKeepsTheSkipsOfEventsThatDoNotComeAgain(t *testing.T) {
	c := jetstream.ConsumerConfig{Metadata: map[string]string{}}
	for _, s := range []Skip{{Sequence: 2, ID: "a"}, {Sequence: 4, ID: "b", Transaction: "g", Through: 9}, {Sequence: 6, ID: "c"}} {
		s.AddTo(&c)
	}
	Rewind{ID: "x", To: 6}.StoreIn(&c)
	want := Skips{{Sequence: 2, ID: "a"}, {Sequence: 4, ID: "b", Transaction: "g", Through: 5}}
	if got := SkipsOf(c); !slices.Equal(got, want) {
		t.Errorf("the skips are %+v, want %+v", got, want)
	}
}
