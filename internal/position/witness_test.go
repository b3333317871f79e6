package position_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

type fingerprint = position.Fingerprint

func TestContradicts(t *testing.T) {
	coarse := fingerprint{From: 10, To: 12, Table: 1, Layout: 2, Rows: 3}
	for name, c := range map[string]struct {
		a, b fingerprint
		want bool
	}{
		"the same microsecond":     {fingerprint{Commit: 5}, fingerprint{Commit: 5}, false},
		"another microsecond":      {fingerprint{Commit: 5}, fingerprint{Commit: 6}, true},
		"an empty stand-in":        {fingerprint{Commit: 5}, fingerprint{}, false},
		"a replica's shorter span": {coarse, fingerprint{From: 10, To: 10, Table: 1, Layout: 2, Rows: 3}, false},
		"the same rows later":      {coarse, fingerprint{From: 13, To: 13, Table: 1, Layout: 2, Rows: 3}, true},
		"other rows":               {coarse, fingerprint{From: 10, To: 12, Table: 1, Layout: 2, Rows: 4}, true},
		"another table":            {coarse, fingerprint{From: 10, To: 12, Table: 9, Layout: 9, Rows: 3}, true},
		"another row image":        {coarse, fingerprint{From: 10, To: 12, Table: 1, Layout: 9, Rows: 4}, false},
		"no digests":               {coarse, fingerprint{From: 12, To: 12}, false},
		"no times":                 {coarse, fingerprint{Table: 1, Layout: 2, Rows: 4}, true},
	} {
		if c.a.Contradicts(c.b) != c.want || c.b.Contradicts(c.a) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestWitnessesAreFewAndTheLatest(t *testing.T) {
	var p position.Position
	see := func(g gtid.GTID, quiet bool) {
		if w := (position.Witness{GTID: g, Fingerprint: fingerprint{Commit: 1}}); quiet {
			p.WitnessedQuiet(w)
		} else {
			p.Witnessed(w)
		}
		p.Finish(g)
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, w := range p.Witnesses {
			got = append(got, fmt.Sprintf("%.1s:%d/%d", w.GTID.Origin, w.GTID.Seq, w.After))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the witnesses are %v, want %s", got, want)
		}
	}
	see(txn(3), false)
	see(txn(2), true)  // read again after a crash
	see(txn(1), false) // the prepare of an XA transaction, likewise
	expect("3:3/0")
	see(txn(4), true)
	see(txn(5), true)
	expect("3:3/0 3:5/3")
	p.Published(position.ID{GTID: txn(6), Table: "d.t", N: 1})
	see(txn(6), true) // the rest of it had nothing to publish
	expect("3:6/0")
	for _, first := range "abcde" {
		see(gtid.GTID{Flavour: gtid.MySQL, Origin: string(first) + uuid[1:], Seq: 1}, false)
	}
	expect("b:1/0 c:1/0 d:1/0 e:1/0")
}
