package definitions

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/pulse"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

var shared struct {
	nc   *nats.Conn
	envs atomic.Int64
}

// Messages are small here, so that entries take several.
func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) { shared.nc = rig.NATS(t, "max_payload: 2048").Conn(t) })
}

type fixture struct {
	*testing.T
	cfg config.Config
	log *Log
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, cfg: config.Config{Env: fmt.Sprint("e", shared.envs.Add(1))}}
	f.cfg.NATS.Timeout = rig.Patience
	f.log = f.open()
	_, err := f.log.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: event.StreamName(f.cfg.Env)})
	f.check(err)
	f.check(f.log.ensure(t.Context(), true))
	return f
}

func (f *fixture) open() *Log {
	log, err := OpenLog(f.Context(), shared.nc, f.cfg)
	f.check(err)
	return log
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func transaction(n uint64) gtid.GTID {
	return gtid.GTID{Flavour: gtid.MariaDB, Origin: "0", Server: 1, Seq: n}
}

func through(n uint64) (s gtid.Set) {
	s.Add(transaction(n))
	return s
}

// withColumn returns a table whose one column tells its versions apart.
func withColumn(table, column string) schema.Change {
	return schema.Change{Name: schema.Name{DB: "d", Name: table}, Table: &schema.Table{Columns: []schema.Column{{Name: column}}}}
}

func (f *fixture) base(lineage string, n uint64, continues position.Definitions, changes ...schema.Change) {
	h := newHistory(schema.Server{})
	h.apply(changes)
	f.check(f.log.writeBase(f.Context(), lineage, h, through(n), continues))
}

func (f *fixture) ddl(lineage string, n uint64, column string) {
	e := entry{Lineage: lineage, DDL: &ddl{Transaction: transaction(n), Changes: []schema.Change{withColumn("t", column)}}}
	f.check(f.log.append(f.Context(), e))
}

// Load reads as a successor would. It returns nil if the log does not have the place.
func (f *fixture) load(link position.Definitions, n uint64) *history {
	log := f.open()
	found, err := log.baseFor(f.Context(), link, through(n))
	f.check(err)
	if found == nil {
		return nil
	}
	h, err := log.load(f.Context(), schema.Server{}, found, through(n))
	f.check(err)
	return h
}

// expect takes the column of table t after each transaction from the first on, with "-" where the log does not have it.
func (f *fixture) expect(link position.Definitions, want string) {
	f.Helper()
	var got []string
	for n := range strings.Count(want, " ") + 1 {
		column := "-"
		if h := f.load(link, uint64(n+1)); h != nil {
			c, _ := h.state.Get(schema.Name{DB: "d", Name: "t"})
			column = c.Table.Columns[0].Name
		}
		got = append(got, column)
	}
	if got := strings.Join(got, " "); got != want {
		f.Errorf("the definitions are %q, want %q", got, want)
	}
}

func TestWorkOnTheLogCountsAsProgress(t *testing.T) {
	f := newFixture(t)
	var p pulse.Pulse
	ctx := pulse.With(t.Context(), &p)
	f.check(f.log.append(ctx, entry{Lineage: "L", DDL: &ddl{Transaction: transaction(1)}}))
	wrote := p.Moved()
	f.check(f.log.each(ctx, 1, func(uint64, entry) {}))
	if read := p.Moved(); !wrote || !read {
		t.Errorf("writing counts: %v, and reading: %v", wrote, read)
	}
}

func TestEachPlaceHasItsOwnDefinition(t *testing.T) {
	f := newFixture(t)
	f.base("L", 2, position.Definitions{}, withColumn("t", "a"))
	f.ddl("L", 4, "b")
	f.base("deposed", 3, position.Definitions{}, withColumn("t", "wrong"))
	f.ddl("deposed", 5, "wrong")
	f.base("L", 5, position.Definitions{}, withColumn("t", "b"))
	f.ddl("L", 7, "c")
	link := position.Definitions{Lineage: "L"}
	f.expect(link, "- a a b b b c c")
	if h := f.load(link, 3); !h.logged.Contains(transaction(7)) {
		t.Errorf("after transaction 3 the log is said to have %s, so a successor would store later DDL twice", h.logged)
	}
	f.expect(position.Definitions{Lineage: "unheard of"}, "- - -")
}

func TestAFindingHoldsFromItsPlaceWhereverItIsStored(t *testing.T) {
	f := newFixture(t)
	f.base("L", 1, position.Definitions{}, withColumn("t", "a"))
	f.ddl("L", 5, "c")
	for _, column := range []string{"mistaken", "b"} {
		supplied := finding{From: through(3), Change: withColumn("t", column), By: "operator"}
		f.check(f.log.append(t.Context(), entry{Lineage: "L", Finding: &supplied}))
	}
	link := position.Definitions{Lineage: "L"}
	f.expect(link, "a a b b c c")
	if later := f.load(link, 2).later; len(later) != 1 || later[0].Change.Table.Columns[0].Name != "b" {
		t.Errorf("before its place, the findings to come are %+v", later)
	}
	name := schema.Name{DB: "d", Name: "t"}
	if here, later := f.load(link, 3).supplied[name], f.load(link, 4).supplied[name]; !here || later {
		t.Errorf("the operator's word counts at its place: %t, and later: %t", here, later)
	}
}

func TestAMovedPositionHasOnlyPlacesThatWereRead(t *testing.T) {
	f := newFixture(t)
	f.base("first", 1, position.Definitions{}, withColumn("t", "a"))
	f.ddl("first", 2, "b")
	f.base("second", 6, position.Definitions{Lineage: "first", Through: new(through(3))}, withColumn("t", "c"))
	f.expect(position.Definitions{Lineage: "second", Through: new(through(7))}, "a b b - - c c -")

	f.base("unrelated", 6, position.Definitions{}, withColumn("t", "d"))
	f.expect(position.Definitions{Lineage: "unrelated", Through: new(through(6))}, "- - - - - d -")
}

func TestTrimKeepsEveryPlaceThatIsNotPurged(t *testing.T) {
	f := newFixture(t)
	for n, column := range []string{"a", "b", "c"} {
		f.base("L", uint64(2*n+1), position.Definitions{}, withColumn("t", column))
	}
	f.check(f.log.trim(t.Context(), "L", through(4)))
	f.expect(position.Definitions{Lineage: "L"}, "- - b b c")
}

func TestLongEntriesAndUnfinishedOnes(t *testing.T) {
	f := newFixture(t)
	var tables []schema.Change
	for i := range 600 {
		tables = append(tables, withColumn(fmt.Sprint("t", i), fmt.Sprintf("%x", sha256.Sum256([]byte{byte(i), byte(i >> 8)}))))
	}
	f.base("L", 1, position.Definitions{}, append(tables, withColumn("t", "a"))...)
	_, err := f.log.js.Publish(t.Context(), f.log.subject(partSubject), []byte("a crash came here"))
	f.check(err)
	if err := f.log.append(t.Context(), entry{Lineage: "L"}); err == nil || fault.Of(err).Halt {
		t.Errorf("a writer that another has overtaken gets %v", err)
	}
	f.log = f.open()
	f.ddl("L", 2, "b")

	link := position.Definitions{Lineage: "L"}
	f.expect(link, "a b")
	state := f.load(link, 2).state
	for _, want := range tables {
		if got, _ := state.Get(want.Name); got.Table == nil || got.Table.Columns[0].Name != want.Table.Columns[0].Name {
			t.Fatalf("%v is %+v", want.Name, got)
		}
	}
}

func TestAHoleInTheLogIsNoticed(t *testing.T) {
	f := newFixture(t)
	f.base("L", 1, position.Definitions{}, withColumn("t", "a"))
	f.ddl("L", 2, "b")
	f.check(f.log.stream.DeleteMsg(t.Context(), f.log.last))
	found, err := f.log.baseFor(t.Context(), position.Definitions{Lineage: "L"}, through(2))
	f.check(err)
	if _, err := f.log.load(t.Context(), schema.Server{}, found, through(2)); !errors.Is(err, errMissing) {
		t.Errorf("load returned %v", err)
	}
}

func TestMessagesLeaveOutTheTextsOfAStatement(t *testing.T) {
	const sql = `ALTER TABLE t ADD a CHAR(9) DEFAULT 'it''s \' secret', COMMENT "secret", CONNECTION = 'mysql://u:secret@h`
	text := newLoggedStatement(transaction(1), sql, schema.Session{}).String()
	if strings.Contains(text, "secret") || !strings.Contains(text, "ALTER TABLE t ADD a CHAR(9)") {
		t.Errorf("the statement is shown as %s", text)
	}
}
