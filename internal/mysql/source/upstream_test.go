package source

import (
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

func mustParse(t *testing.T, text string) gtid.Set {
	t.Helper()
	set, err := gtid.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestUpstreamSeesAnApplierThatReportsNoDelay(t *testing.T) {
	start, u := time.Unix(1_800_000_000, 0), NewUpstream(time.Time{})
	for _, c := range []struct {
		at                int
		received, applied string
		behind            time.Duration
		problem           bool
	}{
		{at: 0, received: "0-1-5", applied: "0-1-3"},
		{at: 2, received: "0-1-9", applied: "0-1-7"}, // an ordinary delay
		{at: 4, received: "0-1-12", applied: "0-1-7", behind: 2 * time.Second},
		{at: 10, received: "0-1-20", applied: "0-1-7", behind: 8 * time.Second, problem: true},
		{at: 12, received: "0-1-20", applied: "0-1-20"},
	} {
		now := start.Add(time.Duration(c.at) * time.Second)
		u.Observe(Server{Replication: Replication{Replicates: true, Received: mustParse(t, c.received), Applied: mustParse(t, c.applied)}},
			nil, now)
		if u.AsOf.IsZero() != (c.behind == 0) || c.behind > 0 && now.Sub(u.AsOf) != c.behind || (u.Problem != "") != c.problem {
			t.Errorf("after %d s it is as of %v, with the problem %q", c.at, u.AsOf, u.Problem)
		}
	}
}

func TestOnlyAReplicaWithGTIDsIsLeftByListingItsPrimary(t *testing.T) {
	for mode, want := range map[string]string{"ON": "add the primary", "OFF": "in its place", "ON_PERMISSIVE": "in its place"} {
		for _, r := range []Replication{{Replicates: true, Stopped: true}, {Replicates: true, Delay: time.Minute}} {
			u := NewUpstream(time.Time{})
			u.Observe(Server{Variables: map[string]string{"gtid_mode": mode}, Replication: r}, nil, time.Unix(1_800_000_000, 0))
			if !strings.Contains(u.Problem, want) {
				t.Errorf("under gtid_mode %s the problem is %q, want %q in it", mode, u.Problem, want)
			}
		}
	}
}

func TestOnlyQuietTransactionsAreTakenBack(t *testing.T) {
	const old = "aaaaaaaa-0000-0000-0000-000000000000"
	for _, c := range []struct {
		name, has, want string
		readOnly        bool
		identity        string
	}{
		{name: "it lacks only quiet ones", has: "1-7", want: "1-7"},
		{name: "it lacks all of them", has: "1-5", want: "1-5"},
		{name: "it lacks a published one", has: "1-4"},
		{name: "it may yet catch up", has: "1-7", readOnly: true},
		{name: "it has lost its own", has: "1-7", identity: old},
	} {
		pos := position.Position{Done: mustParse(t, old+":1-9")}
		pos.Witnesses = []position.Witness{{GTID: gtid.GTID{Flavour: gtid.MySQL, Origin: old, Seq: 9}, Quiet: true, After: 5}}
		server := Server{Identity: "b", ReadOnly: c.readOnly, Logged: mustParse(t, old+":"+c.has)}
		if c.identity != "" {
			server.Identity = c.identity
		}
		fitted, err := server.Fit(pos)
		if (err == nil) != (c.want != "") || err == nil && fitted.Done.String() != old+":"+c.want {
			t.Errorf("%s: it goes on from %s, with error %v", c.name, fitted.Done, err)
		}
	}
}

func TestBinlogInInnoDBIsRefusedByName(t *testing.T) {
	variables := map[string]string{"binlog_row_metadata": "FULL", "binlog_storage_engine": "innodb"}
	conn := &Conn{Server: Server{Version: "12.3.2-MariaDB-log", MariaDB: true, Variables: variables}}
	if err := conn.require(); err == nil || !strings.Contains(err.Error(), "Remove binlog_storage_engine") {
		t.Errorf("the error is %v", err)
	}
}
