package source

import (
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

func TestADeletedDomain(t *testing.T) {
	// Domain 5 ended at 5-1-2, and was deleted between the files b.2 and b.3, when domain 0 was at 0-1-7.
	old := mustParse(t, "5-1-2").Last("5")
	gone := []position.Retired{{Last: old, Server: "a"}}
	for _, c := range []struct {
		name, done, before string
		retired            []position.Retired
		logged, want       string
	}{
		{name: "read up to its deletion", done: "0-1-7,5-1-2", logged: "0-1-9", want: "0-1-7"},
		{name: "read up to an earlier file", done: "0-1-6,5-1-2", logged: "0-1-9", want: "0-1-6,5-1-2"},
		{name: "used again", done: "0-1-8,5-1-2", retired: gone, logged: "0-1-9,5-1-3", want: "0-1-8"},
		{name: "used again unnoticed", done: "0-1-7,5-1-2", logged: "0-1-9,5-1-3", want: "0-1-7"},
		{name: "used again, with an earlier file unread", done: "0-1-6,5-1-2", retired: gone, logged: "0-1-9,5-1-3", want: "0-1-6,5-1-2"},
		{name: "used again, with XA open", done: "0-1-9,5-1-2", before: "0-1-8,5-1-2", retired: gone, logged: "0-1-9,5-1-3", want: "0-1-8"},
	} {
		server := Server{
			MariaDB: true, Identity: "a", Logged: mustParse(t, c.logged), Purged: mustParse(t, "0-1-5,5-1-2"),
			files: []File{{Name: "b.2"}, {Name: "b.3"}}, deletions: map[string]gtid.Set{"5": mustParse(t, "0-1-7")},
		}
		pos := position.Position{Done: mustParse(t, c.done), Retired: c.retired, Place: position.Place{Server: "a", File: "b.2"}}
		if c.before != "" {
			pos.Prepared = []position.Prepared{{Before: mustParse(t, c.before)}}
		}
		pos, err := server.Fit(pos)
		if got := server.dumpFrom(pos).String(); got != c.want || err != nil {
			t.Errorf("%s: the dump starts after %s, with the error %v; want %s", c.name, got, err, c.want)
		}
	}
}
