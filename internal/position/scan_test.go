package position_test

import (
	"reflect"
	"testing"

	"github.com/binlogd/binlogd/internal/position"
)

func TestReadIDs(t *testing.T) {
	for text, id := range map[string]position.ReadID{
		"snapshot-abc/d.t/7/AQA":      {Snapshot: "abc", Table: "d.t", N: 7, Key: []byte("AQA")},
		"snapshot-abc/d.a%2Fb/8r/A-_": {Snapshot: "abc", Table: position.TableKey("d", "a/b"), N: 8, Again: true, Key: []byte("A-_")},
	} {
		if got := string(id.Append(nil)); got != text {
			t.Errorf("wrote %s, want %s", got, text)
		}
		if got, ok := position.ParseReadID(text); !ok || !reflect.DeepEqual(got, id) {
			t.Errorf("read %s as %+v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", uuid + ":6/d.t/1", "abc/d.t/7/A", "snapshot-abc/d.t/7", "snapshot-abc/d.t/r/A",
		"snapshot-abc/d.t/7/A/B"} {
		if got, ok := position.ParseReadID(text); ok {
			t.Errorf("read %q as %+v", text, got)
		}
	}
}
