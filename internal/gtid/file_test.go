package gtid

import (
	"encoding/json"
	"testing"
)

func TestPlacesKeepTheirText(t *testing.T) {
	for _, text := range []string{
		"binlog.000042:1234", "binlog.000042:1234+", "My.Host-bin.1000000:4", "b.000001:274877906943", "b.33554430:274877906943+",
	} {
		set, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		stored, err := json.Marshal(set)
		var read Set
		if err != nil || json.Unmarshal(stored, &read) != nil || read.String() != text || !read.Covers(set) || !set.Covers(read) {
			t.Errorf("%s is stored as %s and read as %s: %v", text, stored, read, err)
		}
	}
	for _, text := range []string{"binlog.42:4", "binlog.000042", "binlog.000042:-4", "b.33554431:4", "b.000001:274877906944"} {
		if set, err := Parse(text); err == nil {
			t.Errorf("%s was read as %s", text, set)
		}
	}
}

func TestASetOfFilesIsAllBeforeAPlace(t *testing.T) {
	file, next := LogFile{"binlog", 7}, LogFile{"binlog", 8}
	g := file.Transaction(5 << 30)
	if parsed, err := ParseOne(g.String()); err != nil || parsed != g || g.Number() != 5<<30 {
		t.Fatalf("%s was read as %s: %v", g, parsed, err)
	}
	before := g.Before()
	through := before.Clone()
	through.Add(g)
	through.Add(file.Transaction(4)) // is no step back
	switch {
	case before.Contains(g), !before.Contains(file.Transaction(5<<30 - 1)), before.Covers(through):
		t.Errorf("%s is not just what precedes %s", before, g)
	case !through.Contains(g), through.Contains(file.Transaction(5<<30 + 1)), !next.Before(0).Covers(through):
		t.Errorf("%s does not end with %s", through, g)
	}
	between := next.Before(157).Minus(before)
	if got, want := between.Ranges(), "binlog.000007:5368709120 to binlog.000008:157"; got != want || between.Count() != 0 {
		t.Errorf("the range is %s with a count of %d, want %s with none", got, between.Count(), want)
	}
}
