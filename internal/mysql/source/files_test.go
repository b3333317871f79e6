package source

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/position"
)

func TestReadUntil(t *testing.T) {
	const unknown, primary, replica = 0, 1, 2
	published := func(server, second uint32) position.Witness {
		return position.Witness{ServerID: server, Fingerprint: position.Fingerprint{To: second}}
	}
	quiet := func(server, second uint32) position.Witness {
		w := published(server, second)
		w.Quiet = true
		return w
	}
	for name, c := range map[string]struct {
		read []position.Witness
		want time.Time
	}{
		"nothing":                       {nil, time.Time{}},
		"nothing published":             {[]position.Witness{quiet(replica, 20)}, time.Time{}},
		"a published change":            {[]position.Witness{published(primary, 10)}, time.Unix(10, 0)},
		"more from the same server":     {[]position.Witness{published(primary, 10), quiet(primary, 20)}, time.Unix(20, 0)},
		"the replica's own upkeep":      {[]position.Witness{published(primary, 10), quiet(replica, 20)}, time.Unix(10, 0)},
		"a change known from its event": {[]position.Witness{published(unknown, 10), quiet(replica, 20)}, time.Unix(10, 0)},
	} {
		if got := readUntil(c.read); !got.Equal(c.want) {
			t.Errorf("after %s, all is read until %v, want %v", name, got, c.want)
		}
	}
}
