package binlog

import (
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/position"
)

// fingerprintOf returns what a Reader and an Scanner agree on, for MariaDB's transaction of events. Only table t is public.
func fingerprintOf(t *testing.T, events ...[]byte) position.Fingerprint {
	t.Helper()
	prints := Fingerprints{Public: func(_, table string) bool { return table == "t" }}
	all := slices.Concat([][]byte{mariaBegin(1)}, events, [][]byte{commit()})
	var fromReader position.Fingerprint
	if err := read(t, Config{Fingerprints: prints}, all, func(s *Step) { fromReader = s.Witness.Fingerprint }); err != nil {
		t.Fatal(err)
	}
	scanner := NewScanner(new(script(all)), 0)
	if _, _, err := scanner.Transaction(); err != nil {
		t.Fatal(err)
	}
	if w, err := scanner.Witness(prints); err != nil || w.Fingerprint != fromReader {
		t.Errorf("the scanner gives %+v and %v, the reader %+v", w.Fingerprint, err, fromReader)
	}
	return fromReader
}

func TestFingerprints(t *testing.T) {
	const oneColumn = "\x01\x01"
	rows := func(images string) []byte { return write(oneColumn + images) }
	base := fingerprintOf(t, tableMap('t'), rows("ab"))
	if split := fingerprintOf(t, tableMap('t'), rows("a"), rows("b")); split != base {
		t.Errorf("rows in two events give %+v, and in one %+v", split, base)
	}
	if other := fingerprintOf(t, tableMap('t'), rows("ac")); !other.Contradicts(base) {
		t.Error("other rows are not told apart")
	}
	if a, b := fingerprintOf(t, tableMap('u'), rows("123")), fingerprintOf(t, tableMap('u'), rows("456")); a != b {
		t.Errorf("the rows of a private table show in %+v and %+v", a, b)
	}
	if undone := fingerprintOf(t, tableMap('t'), rows("a"), sql("SAVEPOINT s"), rows("x"), sql("ROLLBACK TO s"),
		rows("b")); undone.Contradicts(base) {
		t.Error("rows that were rolled back count")
	}
	if empty := fingerprintOf(t); empty != (position.Fingerprint{}) {
		t.Errorf("an empty transaction gives %+v", empty)
	}
}

func TestSearchingFindsTheOpenXATransactions(t *testing.T) {
	xa := func(seq uint64, events ...[]byte) [][]byte {
		return slices.Concat([][]byte{begin(seq), sql("XA START X'00',X'',1")}, events, [][]byte{xaPrepare(byte(seq))})
	}
	start := position.Position{Done: set(t, testUUID+":1-4"), Reread: new(set(t, ""))}
	events := slices.Concat([][]byte{format(0)},
		xa(1, tableMap('t'), write("a")), xa(2, write("no table map")), xa(3, write("no table map")),
		[][]byte{begin(4), sql("XA COMMIT X'02',X'',1"), begin(5), sql("XA COMMIT X'01',X'',1"), begin(6), sql("XA COMMIT X'03',X'',1")})
	var kinds []Kind
	var published string
	var before []string
	err := read(t, Config{Start: start}, events, func(s *Step) {
		kinds = append(kinds, s.Kind)
		if s.Kind == Finished {
			published += describe(t, s)
		}
		if s.Kind == Reopened {
			before = append(before, strings.TrimPrefix(s.Before.String(), testUUID))
		}
	})
	// Each needs only the binlog from its own start, so that older files can be purged.
	if want := []string{"", ":1", ":1-2"}; !slices.Equal(before, want) {
		t.Errorf("they are to be read after %q, want %q", before, want)
	}
	if want := []Kind{NewFile, Reopened, Reopened, Reopened, Settled, SearchEnded, Finished}; !slices.Equal(kinds, want) ||
		published != "finished 5 t:a" {
		t.Errorf("the steps are %v with %q, want %v", kinds, published, want)
	}
	// One that cannot be read matters only if its commit is still to be published.
	if err == nil || !strings.Contains(err.Error(), "position skip "+testUUID+":6") {
		t.Errorf("the halt is %v", err)
	}
}
