//go:build large

package filepos

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// TestAFilePast4GiB needs 9 GiB of disk. `make test-large-file` runs it.
func TestAFilePast4GiB(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, rig.NoGTIDs.MySQL(t, "--max-allowed-packet=64M"))
	f.Settings["tables.exclude"] = f.Name + ".filler"
	f.exec(t, "CREATE TABLE filler (v LONGBLOB) ENGINE = BLACKHOLE", "CREATE TABLE n (n INT)",
		"INSERT n VALUES (0)"+strings.Repeat(", (0)", 64))
	f.start(t, api.Streaming)
	// What commits while the large transaction is being copied into the file comes after it in that file.
	writer := f.ledger.StartWriter(t, 20*time.Millisecond)
	f.exec(t, "INSERT filler SELECT REPEAT('x', 1 << 20) FROM n a, n b")
	writer.Advance(t, 5)
	writer.Stop()
	first := f.ledger.Audit(t, f.stream)
	requireGrowingMarks(t, first)
	place := func(m rig.Message) string { return m.Transaction()[strings.Index(m.ID, "@")+1:] }
	past := slices.IndexFunc(first, func(m rig.Message) bool {
		_, digits, _ := strings.Cut(place(m), ":")
		offset, err := strconv.ParseUint(digits, 10, 64)
		check(t, err)
		return offset > 1<<32
	})
	if past < 0 {
		t.Fatal("no transaction begins past 4 GiB")
	}

	t.Log(f.moveTo(t, place(first[past])))
	again := f.stream.Read(t, 2*len(first)-past)[len(first):]
	if !slices.EqualFunc(again, first[past:], func(a, b rig.Message) bool { return a.ID == b.ID }) {
		t.Fatalf("a replay from %s has %d events from %s on, want %d", first[past].ID, len(again), again[0].ID, len(first)-past)
	}
}
