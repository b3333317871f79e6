package position_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func txn(seq uint64) gtid.GTID { return gtid.GTID{Flavour: gtid.MySQL, Origin: uuid, Seq: seq} }

func set(t *testing.T, intervals string) gtid.Set {
	t.Helper()
	s, err := gtid.Parse(uuid + ":" + intervals)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// brief writes a position as JSON without quotes, and with U for the UUID.
func brief(t *testing.T, p *position.Position) string {
	t.Helper()
	data, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(uuid, "U", `"`, "").Replace(string(data))
}

func TestIDsKeepTheirText(t *testing.T) {
	for text, id := range map[string]position.ID{
		uuid + ":23/shop.orders/1":              {txn(23), position.TableKey("shop", "orders"), 1, 0, 0},
		uuid + ":23/a%2Eb.c/2":                  {txn(23), position.TableKey("a.b", "c"), 2, 0, 0},
		uuid + ":23/a.b%2Ec/2":                  {txn(23), position.TableKey("a", "b.c"), 2, 0, 0},
		uuid + ":23/%C3%A9%2F.%25%0D%0A%20_-/3": {txn(23), position.TableKey("é/", "%\r\n _-"), 3, 0, 0},
		uuid + ":tag:4/shop./18446744073709551615": {gtid.GTID{Flavour: gtid.MySQL, Origin: uuid + ":tag", Seq: 4},
			position.TableKey("shop", ""), 1<<64 - 1, 0, 0},
		"0-7-23/shop.orders/1":   {gtid.GTID{Flavour: gtid.MariaDB, Origin: "0", Server: 7, Seq: 23}, "shop.orders", 1, 0, 0},
		"0-7-23/shop.orders/1.2": {gtid.GTID{Flavour: gtid.MariaDB, Origin: "0", Server: 7, Seq: 23}, "shop.orders", 1, 2, 0},
	} {
		if id.String() != text {
			t.Errorf("wrote %s, want %s", id, text)
		}
		if got, err := position.ParseID(text); err != nil || got != id {
			t.Errorf("read %s as %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "//", "x/d.t/1", uuid + ":1/d.t", uuid + ":1/d.t/", uuid + ":1/d.t/-1", uuid + ":1-2/d.t/1",
		uuid + ":1/d/t/1"} {
		if id, err := position.ParseID(text); err == nil {
			t.Errorf("read %q as %v", text, id)
		}
	}
}

func TestReadingStartsBeforeTheOldestOpenXATransaction(t *testing.T) {
	p := position.Position{Done: set(t, "1-2")}
	from := func(want string) {
		t.Helper()
		if got := p.From().String(); got != uuid+":"+want {
			t.Errorf("reads from %s, want %s", got, want)
		}
	}
	p.Prepare("x", txn(3), nil)
	p.Finish(txn(3))
	p.Finish(txn(4))
	p.Prepare("y", txn(5), nil)
	p.Finish(txn(5))
	p.Resolve("unknown")
	from("1-2")
	p.Resolve("x")
	from("1-4")
	p.Resolve("y")
	from("1-5")
}

func TestTouchedIncludesUnfinishedTransactions(t *testing.T) {
	p := position.Position{Done: set(t, "1-2")}
	p.Published(position.ID{GTID: txn(4), Table: "d.t", N: 1})
	if touched := p.Touched(); touched.String() != uuid+":1-2:4" || p.Done.Contains(txn(4)) {
		t.Errorf("touched %s, done %s", touched, p.Done)
	}
}

func TestCloneSharesNothingThatChanges(t *testing.T) {
	p := position.Position{Done: set(t, "1")}
	p.Prepare("x", txn(2), nil)
	p.Finish(txn(2))
	p.Published(position.ID{GTID: txn(3), Table: "d.t", N: 1})
	want, clone := brief(t, &p), p.Clone()
	p.Published(position.ID{GTID: txn(3), Table: "d.t", N: 2})
	p.Finish(txn(3))
	p.Resolve("x")
	if got := brief(t, &clone); got != want {
		t.Errorf("the clone became %s, from %s", got, want)
	}
	if got := brief(t, &p); got != "{gtids:U:1-3}" {
		t.Errorf("the original is %s", got)
	}
}

func TestAnOffsetPastFourGiBIsStoredSoThatFormatVersion1ReadsIt(t *testing.T) {
	place := position.Place{Server: "s", File: "b.1", Created: 7, Offset: 5<<32 + 157}
	data, err := json.Marshal(place)
	if want := `{"server":"s","file":"b.1","created":7,"offset":157,"offset_high":5}`; string(data) != want || err != nil {
		t.Fatalf("wrote %s, %v; want %s", data, err, want)
	}
	var read position.Place
	if err := json.Unmarshal(data, &read); read != place || err != nil {
		t.Errorf("read %+v, %v", read, err)
	}
}

func TestAPositionSaysItsFlavour(t *testing.T) {
	for text, want := range map[string]gtid.Flavour{uuid + ":4/d.t/1": gtid.MySQL, "0-7-4/d.t/1": gtid.MariaDB} {
		id, err := position.ParseID(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, commit := range []bool{false, true} {
			var p position.Position
			p.Advance(position.StoredEvent{ID: id, Commit: commit})
			if got := p.Clone().Flavour(); got != want {
				t.Errorf("after %s, with commit %v, the flavour is %v", text, commit, got)
			}
		}
	}
}
