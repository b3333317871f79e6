package event_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/pkg/event"
)

func TestSubjectEncodesWhatATokenCannotHold(t *testing.T) {
	for name, want := range map[string]string{
		"orders":        "orders",
		"line.items":    "line%2Eitems",
		"*":             "%2A",
		">":             "%3E",
		"%":             "%25",
		"%2E":           "%252E",
		"a b\tc\r\n":    "a%20b%09c%0D%0A",
		"\x00\x7f":      "%00%7F",
		"no\u00a0break": "no%C2%A0break",
		"\u009b":        "%C2%9B",
		"订单$é\ufffd":    "订单$é\ufffd",
		"bad\xff":       "bad%FF",
	} {
		got := event.Subject("prod", name, name, event.Insert)
		if got != "binlog.prod."+want+"."+want+".insert" {
			t.Errorf("subject for %q is %q, want the token %q", name, got, want)
		}
		if back, err := url.PathUnescape(strings.Split(got, ".")[2]); err != nil || back != name {
			t.Errorf("the token for %q decodes to %q, %v", name, back, err)
		}
	}
}

func ExampleSubject() {
	fmt.Println(event.StreamName("prod"))
	fmt.Println(event.Subjects("prod"))
	fmt.Println(event.Subject("prod", "shop", "line.items", ">"))
	fmt.Println(event.Subject("prod", "shop", "", event.DDL))
	// Output:
	// BINLOG_prod
	// binlog.prod.>
	// binlog.prod.shop.line%2Eitems.>
	// binlog.prod.shop.%.ddl
}

func ExampleEvent() {
	message := `{"op":"update","db":"shop","table":"orders","ts":"2026-12-25T16:56:49.123456Z",
		"after":{"id":18446744073709551615,"total":"19.90"},"changed":["total"],"commit":true}`

	var e event.Event
	if err := json.Unmarshal([]byte(message), &e); err != nil {
		panic(err)
	}
	var order struct {
		ID    uint64 `json:"id"`
		Total string `json:"total"`
	}
	if err := json.Unmarshal(e.After, &order); err != nil {
		panic(err)
	}
	fmt.Println(e.Op, e.Table, order.ID, order.Total, e.Changed, e.Commit, e.Time.Nanosecond())
	// Output: update orders 18446744073709551615 19.90 [total] true 123456000
}
