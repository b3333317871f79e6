package handler

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

func FuzzMembers(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : 1 , "b\"\u00e9" : [ "]" , { "}" : null } ] } `, `{"a":"\\","b":-1.5e3,"c":{"d":{}},"a":true}`, "{\"\xff\":\"\xff\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want map[string]json.RawMessage
		if json.Unmarshal(text, &want) != nil || !isObject(text) {
			return
		}
		got := map[string]json.RawMessage{}
		for name, value := range members(text) {
			got[string(name)] = value
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestParseReadsEveryFieldOfAnEvent(t *testing.T) {
	want := event.Event{
		ID: "i", Op: "o", DB: "d\n", Table: "t", GTID: "g", Time: time.Unix(1, 0).UTC(),
		Key: []byte(`{"k":1}`), Before: []byte(`{"b":1}`), After: []byte(`{"a":1}`), Changed: []string{"c"}, Partial: true,
		Action: "a", SQL: `"s"`, From: &event.Table{DB: "f"}, Object: &event.Object{Name: "n"}, Commit: true,
	}
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("this test leaves out %s", field.Name)
		}
	}
	body, err := json.Marshal(want)
	var got event.Event
	if err := errors.Join(err, parse(body, &got)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnUpdatesNewRowIsLaidOverTheOld(t *testing.T) {
	type abc struct{ A, B, C, D int }
	e := Event{Event: event.Event{Op: event.Update, Before: []byte(`{"a":1,"b":2,"c":3,"d":4}`), After: []byte(`{"d":8,"e":0,"b":6}`)}}
	if c, err := Decode[abc](e); err != nil || c.Old != (abc{1, 2, 3, 4}) || c.New != (abc{1, 6, 3, 8}) {
		t.Errorf("got %+v and %+v, %v", c.Old, c.New, err)
	}
	if c, err := Decode[map[string]int](e); err != nil || fmt.Sprint(c.New) != "map[a:1 b:6 c:3 d:8 e:0]" {
		t.Errorf("got %v, %v", c.New, err)
	}
}
