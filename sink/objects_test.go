package sink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/sink"
)

func TestOnlyObjectsWhoseMessageIsMissingAreRemoved(t *testing.T) {
	onBoth(t, func(f fixture) {
		forMessage := func(name string) sink.Object {
			return sink.Object{Name: name, Data: strings.NewReader(name), Size: len(name), ID: name, Seq: 100}
		}
		first := f.open()
		f.must(first.Store(f.Context(), "plain", []byte("plain")))
		f.must(first.StoreObject(f.Context(), forMessage("unused")))
		f.must(f.open().StoreObject(f.Context(), forMessage("next")))

		bucket, err := f.js.ObjectStore(f.Context(), first.Bucket())
		f.must(err)
		for _, name := range []string{"plain", "next"} {
			if got, err := bucket.GetString(f.Context(), name); err != nil || got != name {
				f.Errorf("object %s holds %q: %v", name, got, err)
			}
		}
		if _, err := bucket.GetInfo(f.Context(), "unused"); !errors.Is(err, jetstream.ErrObjectNotFound) {
			f.Errorf("the unused object gives %v", err)
		}
	})
}
