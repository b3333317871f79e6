package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a stream that a test writes by hand, for what binlogd cannot be made to write at will.
type fixture struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	env    string
}

func (f fixture) publish(t *testing.T, subject, body string) {
	t.Helper()
	_, err := f.js.Publish(t.Context(), subject, []byte(body))
	check(t, err)
}

func (f fixture) change(t *testing.T, op, format string, args ...any) {
	t.Helper()
	f.publish(t, event.Subject(f.env, "shop", "t", op), fmt.Sprintf(format, args...))
}

func (f fixture) query(key ...string) Query {
	return Query{Env: f.env, Table: event.Table{DB: "shop", Table: "t"}, Key: key}
}

func (f fixture) expect(t *testing.T, key string, sequences ...uint64) api.RowHistory {
	t.Helper()
	h, err := Find(t.Context(), f.js, f.query(key), nil)
	check(t, err)
	var got []uint64
	for _, c := range h.Changes {
		got = append(got, c.Sequence)
	}
	if !slices.Equal(got, sequences) {
		t.Errorf("the key %s has the sequences %d, want %d", key, got, sequences)
	}
	return h
}

func requireCode(t *testing.T, remarks []api.Remark, code string) {
	t.Helper()
	if !slices.ContainsFunc(remarks, func(r api.Remark) bool { return r.Code == code }) {
		t.Errorf("no remark %s among %+v", code, remarks)
	}
}

func TestFind(t *testing.T) {
	js := rig.NATS(t).JetStream(t)
	for env, test := range map[string]func(*testing.T, fixture){
		"expiry": testExpiry, "newkey": testNewKey, "chain": testLongChain,
		"object": testLostObject, "record": testSplitRecord, "range": testRange,
		"pasted": testPastedKeys, "deleted": testDeleted, "behind": testBehind, "masked": testMasked,
		"replay": testReplay, "textrange": testRangeOfTexts,
	} {
		t.Run(env, func(t *testing.T) {
			t.Parallel()
			stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
				Name: event.StreamName(env), Subjects: []string{event.Subjects(env), "binlogd." + env + ".>"}, Storage: jetstream.MemoryStorage,
			})
			check(t, err)
			test(t, fixture{js: js, stream: stream, env: env})
		})
	}
}

func testExpiry(t *testing.T, f fixture) {
	// This is far more than a reader takes ahead.
	for id := range 24 {
		f.change(t, event.Insert, `{"key":{"id":%d},"after":{"v":"%s"}}`, id, strings.Repeat("x", 500<<10))
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Find(ctx, f.js, f.query("7"), func(api.SearchProgress) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a search that is cancelled gives %v", err)
	}
	h, err := Find(t.Context(), f.js, f.query("22"), func(p api.SearchProgress) {
		if p.Total != 24 {
			t.Errorf("the progress is %+v", p)
		}
		check(t, f.stream.Purge(t.Context()))
	})
	check(t, err)
	requireCode(t, h.Notes, "expired")
	requireCode(t, h.Reasons, "expired")
}

func testNewKey(t *testing.T, f fixture) {
	f.change(t, event.Delete, `{"key":{"a":7,"b":1},"before":{"a":7,"b":1}}`)
	f.change(t, event.DDL, `{"action":"alter"}`)
	f.change(t, event.Insert, `{"key":{"a":7},"after":{"a":7,"b":2}}`)
	f.change(t, event.DDL, `{"action":"alter"}`)
	f.change(t, event.Update, `{"key":{"b":2},"before":{"a":7,"b":2},"after":{"a":8,"b":2}}`)
	requireCode(t, f.expect(t, "7", 2, 3, 4, 5).Notes, "other_key")
}

func testLongChain(t *testing.T, f fixture) {
	var sequences []uint64
	for id := range uint64(mostTraces + 3) {
		f.change(t, event.Update, `{"key":{"id":%d},"before":{"id":%d},"after":{"id":%[1]d}}`, id+1, id)
		sequences = append(sequences, id+1)
	}
	f.expect(t, "3", sequences...)
	requireCode(t, f.expect(t, fmt.Sprint(mostTraces+3), sequences[2:]...).Notes, "untraced")
}

func testLostObject(t *testing.T, f fixture) {
	f.change(t, event.Update, `{"key":{"id":7},"object":{"bucket":"gone","name":"1"}}`)
	h := f.expect(t, "7", 1)
	requireCode(t, h.Notes, "objects")
	if h.Changes[0].Object == nil {
		t.Error("the change does not name its object")
	}
}

func testSplitRecord(t *testing.T, f fixture) {
	whole := record.Encode(record.Record{Drift: record.Drift{Settings: &record.Settings{Include: []string{"other.*"}}}})
	parts := record.Split(whole, len(whole)-1, 1, 0)
	if len(parts) < 2 {
		t.Fatal("the record is in one part")
	}
	for _, part := range parts {
		f.publish(t, streamspec.RecordSubject(f.env), string(part))
	}
	requireCode(t, f.expect(t, "7").Reasons, "unselected")
}

func testRange(t *testing.T, f fixture) {
	f.change(t, event.Insert, `{"key":{"id":7},"after":{"id":7}}`)
	for _, notice := range []string{
		`{"notice":"snapshot_begin","snapshot":"a","from":["10"]}`, `{"notice":"snapshot_end","snapshot":"a"}`,
		`{"notice":"snapshot_begin","snapshot":"b","to":["10"]}`, `{"notice":"snapshot_end","snapshot":"b"}`,
	} {
		f.publish(t, event.NoticeSubject(f.env, "shop", "t"), notice)
	}
	f.expect(t, "7", 1, 4, 5)
	// These have no event of their own.
	f.expect(t, "8", 4, 5)
	f.expect(t, "10", 2, 3, 4, 5)
	f.expect(t, "404", 2, 3)
}

// As a text, 10 comes before 9.
func testRangeOfTexts(t *testing.T, f fixture) {
	f.change(t, event.Insert, `{"key":{"id":"7"},"after":{"id":"7"}}`)
	f.publish(t, event.NoticeSubject(f.env, "shop", "t"), `{"notice":"snapshot_begin","snapshot":"a","to":["9"]}`)
	f.expect(t, "10", 2)
}

func testReplay(t *testing.T, f fixture) {
	life := []string{event.Insert, event.Update, event.Delete}
	// It is replayed from its insert and from its update, and then another row takes the key.
	for _, id := range []int{0, 0, 1, 2, 1, 2, 3} {
		f.change(t, life[id%len(life)], `{"id":"%d","key":{"id":7}}`, id)
	}
	var rows []int
	for _, c := range f.expect(t, "7", 1, 2, 3, 4, 5, 6, 7).Changes {
		rows = append(rows, c.Row)
	}
	if want := []int{1, 1, 1, 1, 1, 1, 2}; !slices.Equal(rows, want) {
		t.Errorf("the changes are of the rows %d, want %d", rows, want)
	}
}

func testPastedKeys(t *testing.T, f fixture) {
	cases := []struct {
		stored string
		given  []string
	}{
		{`7`, []string{" 7", "7\u00a0", `"7"`, "'7'", `{"k": 7}`, "k='7'"}},
		{`"a\"b\tc"`, []string{`a\"b\tc`, `"A\"b\tc"`, `{"k":"a\"b\tc"}`}},
		{`"'x' "`, []string{"'x' "}},
		{`"-0.50"`, []string{"-.5"}},
		{`0`, []string{"000"}},
		{`1e+21`, []string{"1e21", "1000000000000000000000"}},
		{`1e-7`, []string{"0.0000001"}},
		{`9007199254740992`, []string{"9007199254740992"}},
		{`9007199254740993`, []string{"9007199254740993"}},
		{`"2026-12-25T22:00:00Z"`, []string{"'2026-12-25 22:00:00'", "2026-12-25 22:00:00 UTC", "2026-12-25 23:00:00 +01:00"}},
	}
	for _, c := range cases {
		f.change(t, event.Insert, `{"key":{"k":%s},"after":{"k":%[1]s}}`, c.stored)
	}
	for i, c := range cases {
		for _, given := range c.given {
			f.expect(t, given, uint64(i+1))
		}
	}
	f.expect(t, "")
}

func testDeleted(t *testing.T, f fixture) {
	for id := range 3 {
		f.change(t, event.Insert, `{"key":{"id":%d}}`, id+1)
	}
	check(t, f.stream.DeleteMsg(t.Context(), 2))
	requireCode(t, f.expect(t, "2").Reasons, "deleted")
}

func testMasked(t *testing.T, f fixture) {
	f.change(t, event.Insert, `{"key":{"id":"***"}}`)
	settings := &record.Settings{Include: []string{"shop.*"}, Mask: []string{"shop.t.id"}}
	f.publish(t, streamspec.RecordSubject(f.env), string(record.Encode(record.Record{Drift: record.Drift{Settings: settings}})))
	requireCode(t, f.expect(t, "7").Reasons, "masked")
}

func testBehind(t *testing.T, f fixture) {
	now := time.Now()
	f.publish(t, streamspec.RecordSubject(f.env), string(record.Encode(record.Record{Time: now, AsOf: now.Add(-time.Minute)})))
	requireCode(t, f.expect(t, "7").Reasons, "behind")
}
