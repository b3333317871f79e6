package source

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/position"
)

func TestLocate(t *testing.T) {
	const wrapped = 500 // what an event says of offset 1<<32 + 500
	cases := []struct {
		name       string
		size       uint64
		offset     uint64
		prepared   []position.Prepared
		seek, halt bool
	}{
		{name: "a small file", size: 1000, offset: 500, seek: true},
		{name: "just under 4 GiB", size: 1<<32 - 2, offset: 1<<32 - 2, seek: true},
		{name: "an offset that has wrapped", size: 1<<32 + 1000, offset: wrapped},
		{name: "a file that has since passed 4 GiB", size: 1<<32 + 100, offset: 1<<32 - 1},
		{name: "an open XA transaction", size: 1000, offset: 500, prepared: make([]position.Prepared, 1)},
		{name: "a file that has shrunk", size: 400, offset: 500, halt: true},
	}
	for _, c := range cases {
		pos := position.Position{Prepared: c.prepared, Place: position.Place{Server: "s", File: "b.2", Offset: c.offset}}
		seek, err := Server{Identity: "s"}.locate(pos, []File{{"b.1", 100}, {"b.2", c.size}})
		if seek != c.seek || (err != nil) != c.halt {
			t.Errorf("%s: seek is %v, with error %v", c.name, seek, err)
		}
	}
}

func TestScanTimeGoesByTheLargestFile(t *testing.T) {
	if got := scanTime([]File{{"b.1", 1 << 20}}); got != 0 {
		t.Errorf("a small file gets %v", got)
	}
	if got, want := scanTime([]File{{"b.1", 5 << 30}, {"b.2", 1 << 20}}), 256*time.Second; got != want {
		t.Errorf("5 GiB get %v, want %v", got, want)
	}
}
