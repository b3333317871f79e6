package rig

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/pkg/event"
)

func TestMirrorNoticesEachKindOfFault(t *testing.T) {
	const (
		insert  = `{"op":"insert","key":{"id":1},"after":{"id":1,"v":"a"}}`
		keyless = `{"op":"insert","after":{"id":1,"v":"a"}}`
		read    = `{"op":"read","key":{"id":1},"after":{"id":1,"v":"a"}}`
		unseen  = `{"op":"delete","key":{"id":2},"before":{"id":2}}`
	)
	want := Tables{{}: {{"id": "1", "v": `"a"`}}}
	for _, c := range []struct {
		events, fault string
		partial       bool
	}{
		{events: insert},
		{events: keyless + keyless + `{"op":"delete","before":{"id":1,"v":"a"}}`},
		{events: `{"op":"insert","key":{"id":2},"after":{"id":2,"v":"a"}} ` +
			`{"op":"update","key":{"id":1},"before":{"id":2},"after":{"id":1},"changed":["id"]}`},
		{events: unseen + read + read, partial: true},
		{events: "", fault: "lacks the row"},
		{events: insert + `{"op":"truncate"}`, fault: "lacks the row"},
		{events: unseen, fault: "no replayed row"},
		{events: insert + insert, fault: "has its key already"},
		{events: keyless + keyless, fault: "too many"},
		{events: `{"op":"insert","key":{"id":2},"after":{"id":1,"v":"a"}}`, fault: "its key is not"},
		{events: `{"op":"insert","key":{"id":1},"after":{"id":1,"v":"b"}}`, fault: `column "v"`},
		{events: `{"op":"insert","key":{"id":1},"after":{"id":1}}`, fault: `column "v"`},
		{events: `{"op":"insert","key":{"id":1},"after":{"id":1,"v":"a","w":0}}`, fault: "gives the columns"},
		{events: insert + `{"op":"delete","key":{"id":1},"before":{"id":1,"v":"b"}}`, fault: "before image has"},
		{events: insert + `{"op":"update","key":{"id":1},"before":{"id":1},"after":{"v":"a"}}`, fault: "as changed"},
	} {
		m := Mirror{Partial: c.partial}
		var err error
		for decoder := json.NewDecoder(strings.NewReader(c.events)); decoder.More() && err == nil; {
			var e event.Event
			must(t, c.events, decoder.Decode(&e))
			err = m.Apply(e)
		}
		if err == nil {
			err = m.Compare(want)
		}
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", c.events, err, c.fault)
		}
	}
}
