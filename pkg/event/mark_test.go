package event_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

const server = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestMarksSortAsText(t *testing.T) {
	at := time.Unix(1_800_000_000, 0)
	var last string
	for _, e := range []struct {
		id    string
		time  time.Time
		clock string
	}{
		{server + ":500/a-1.b/1", time.Unix(0, 0), ""},
		{server + ":9/a-1.b/9", at, ""},
		{server + ":9/a-1.b/10.1", at, ""},
		{server + ":9/a-1.b/10.2", at, ""},
		{server + ":9/a-1.b/10.10", at, ""},
		{server + ":9/a-1.b/11", at, ""},
		{server + ":tag:10/a-1.b/1", at, ""},
		{"7-1-11/a-1.b/1", at, ""},
		{"0-1-18446744073709551615/a-1.b/18446744073709551615.65535", at, ""},
		{"0-1-1/a-1.b/1", at.Add(time.Microsecond), ""},
		{"0-1-2/a-1.b/1", at.Add(-time.Hour), "1800000000000001"},
		{"0-1-1/a-1.b/1", at.Add(time.Second), ""},
	} {
		mark := event.Mark(e.id, e.time, e.clock)
		if len(mark) != event.MarkSize || mark <= last {
			t.Errorf("the mark of %v is %q, after %q", e, mark, last)
		}
		last = mark
	}
}

func TestOnlyAChangeHasAMark(t *testing.T) {
	for _, e := range [][2]string{
		{"snapshot-7/a.b/1/5", ""}, {"snapshot-7/a.b/1/", ""}, {"", ""}, {"x/a.b/1", ""}, {"0-1-1/a.b/", ""},
		{"0-1-1/a.b/1.", ""}, {"0-1-1/a.b/1.100000", ""}, {"0-1-1/a.b/1", "soon"}, {"0-1-1/a.b/1", "-1"},
	} {
		if mark := event.Mark(e[0], time.Now(), e[1]); mark != "" {
			t.Errorf("the id and clock %q have the mark %q", e, mark)
		}
	}
}

func ExampleMark() {
	committed := time.Date(2026, 12, 25, 16, 56, 49, 123456000, time.UTC)
	fmt.Println(event.Mark("3e11fa47-71ca-11e1-9e33-c80aa9429562:23/shop.orders/2", committed, ""))
	// Output: 00001798217809123456-00000000000000000023-00000000000000000002-00000
}
