package transactions

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

var fullSize = flag.Bool("full-size", false, "run the tests of memory at the sizes in docs/reference/performance.md, which takes minutes")

func processOf(t *testing.T, r *rig.Replica) procfs.Proc {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("measuring a process needs /proc")
	}
	proc, err := procfs.NewProc(r.PID())
	check(t, err)
	return proc
}

func requirePeakUnder(t *testing.T, r *rig.Replica, limit int) {
	t.Helper()
	status, err := processOf(t, r).NewStatus()
	check(t, err)
	t.Logf("at most %d MB resident", status.VmHWM/1e6)
	if status.VmHWM > uint64(limit) {
		t.Errorf("that is over %d MB", limit/1e6)
	}
}

// spoolFiles counts the files that r has open in dir.
func spoolFiles(t *testing.T, r *rig.Replica, dir string) (n int) {
	t.Helper()
	targets, err := processOf(t, r).FileDescriptorTargets()
	check(t, err)
	for _, target := range targets {
		if strings.HasPrefix(target, dir) {
			n++
		}
	}
	return n
}

func awaitNoSpoolFiles(t *testing.T, r *rig.Replica, dir string) {
	t.Helper()
	rig.Eventually(t, "the files in spool_dir to be closed", func() error {
		if n := spoolFiles(t, r, dir); n > 0 {
			return fmt.Errorf("%d are open", n)
		}
		return nil
	})
}

func TestAHugeRowTakesUnderFourTimesItsSize(t *testing.T) {
	t.Parallel()
	size := 48_000_000
	if *fullSize {
		size = 90_000_000
	}
	// Other tests' replicas would have to read all this too.
	server := newServer(t)
	blob := func(letter string) string {
		return `"` + strings.Repeat(base64.StdEncoding.EncodeToString([]byte(letter+"bc")), size/3) + `"`
	}
	for _, c := range []struct {
		name, format, column string
		value                string // SQL, with the letter that tells versions of the row apart
		json                 func(letter string) string
		session              string
		always               bool
	}{
		{name: "blob", format: "binlogd", column: "LONGBLOB", value: "REPEAT('%sbc', @n / 3)", json: blob, always: true},
		{name: "blob for Debezium", format: "debezium", column: "LONGBLOB", value: "REPEAT('%sbc', @n / 3)", json: blob},
		{name: "compressed blob", format: "binlogd", column: "LONGBLOB", value: "REPEAT('%sbc', @n / 3)", json: blob,
			session: "SET binlog_transaction_compression = ON"},
		{name: "converted text", format: "binlogd", column: "LONGTEXT CHARSET latin1", value: "REPEAT(CONVERT('%sébc' USING latin1), @n / 4)",
			json: func(letter string) string { return `"` + strings.Repeat(letter+"ébc", size/4) + `"` }},
		{name: "JSON for Debezium", format: "debezium", column: "JSON", value: `CONCAT('["', REPEAT('%s', @n), '"]')`, always: true,
			json: func(letter string) string { return `"[\"` + strings.Repeat(letter, size) + `\"]"` }},
	} {
		if !c.always && !*fullSize || c.session != "" && server.MariaDB {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			f, dir := newFixture(t, server, "huge"), rig.TempDir(t)
			f.Settings["spool_dir"] = dir
			if c.format == "debezium" {
				f.Settings["nats.format"] = c.format
			}
			f.exec(t, "CREATE TABLE huge (id INT PRIMARY KEY, v "+c.column+") ENGINE = MyISAM")
			r := f.lead(t)
			f.exec(t, fmt.Sprint("SET @n = ", size), cmp.Or(c.session, "DO 0"), "INSERT huge VALUES (1, "+fmt.Sprintf(c.value, "x")+")",
				"UPDATE huge SET id = 2, v = "+fmt.Sprintf(c.value, "y"), "DELETE FROM huge")
			x, y := c.json("x"), c.json("y")
			want := [][]string{{x}, {x, y}, {y}}
			if c.format == "debezium" {
				want = [][]string{{x}, {x}, {y}, {y}} // the update of the key is a delete and an insert
			}
			for i, m := range f.stream.Read(t, len(want)) {
				requireObjectHas(t, m, want[i])
			}
			requirePeakUnder(t, r, 4*size)
			awaitNoSpoolFiles(t, r, dir)
		})
	}
}

func TestASnapshotOfHugeRowsHoldsOneAtATime(t *testing.T) {
	t.Parallel()
	size := 30_000_000
	if *fullSize {
		size = 90_000_000
	}
	f := newFixture(t, newServer(t), "read")
	f.exec(t, "CREATE TABLE huge (id INT PRIMARY KEY, v LONGBLOB) ENGINE = MyISAM", fmt.Sprint("SET @v = REPEAT('abc', ", size/3, ")"),
		"INSERT huge VALUES (1, @v), (2, @v), (3, @v)")
	r := f.lead(t)
	r.Post(t, "/v1/snapshots", `{"tables": ["`+f.Name+`.huge"]}`)
	for _, m := range f.stream.Read(t, 3) {
		requireObjectHas(t, m, []string{`"` + strings.Repeat("YWJj", size/3) + `"`})
	}
	requirePeakUnder(t, r, 70e6+3*size)
}

// requireObjectHas looks for the values of column v, since parsing so much would take the race detector minutes.
func requireObjectHas(t *testing.T, m rig.Message, values []string) {
	t.Helper()
	data, err := object.Fetch(t.Context(), shared.nats.JetStream(t), *m.Object)
	check(t, err)
	for _, v := range values {
		var found bool
		_, data, _ = bytes.Cut(data, []byte(`"v":`))
		data, found = bytes.CutPrefix(data, []byte(v))
		if !found {
			t.Fatalf("object %s lacks %.20s…", m.Object.Name, v)
		}
	}
	if len(data) > 1000 || !bytes.HasSuffix(data, []byte("}")) {
		t.Errorf("object %s ends in %.1000s", m.Object.Name, data)
	}
}

func TestATransactionThatGoesRoundWideTablesTakesLittleMemory(t *testing.T) {
	t.Parallel()
	// Long names make a few tables as heavy as many, which take long to create.
	tables, columns, rounds, name := 24, 1000, 20, strings.Repeat("列", 60)
	if *fullSize {
		tables, columns, rounds, name = 1500, 100, 10, "a_column_with_a_name_number_"
	} else if shared.mysql.MariaDB {
		t.Skip("MariaDB allows no table definition this long")
	}
	shared.mysql.SkipOn57(t, "room for a table definition this long")
	f := newFixture(t, newServer(t), "round")
	definition := "id INT PRIMARY KEY"
	for i := 1; i < columns; i++ {
		definition += fmt.Sprintf(", %s%d TINYINT", name, i)
	}
	var create, fill, want []string
	for i := range tables {
		create = append(create, fmt.Sprintf("CREATE TABLE w%d (%s)", i, definition))
	}
	for i := range tables * rounds {
		fill = append(fill, insert(fmt.Sprint("w", i%tables), i))
		want = append(want, fmt.Sprintf("insert w%d %d", i%tables, i))
	}
	f.exec(t, create...)
	r := f.lead(t)
	f.exec(t, "SET binlog_row_image = MINIMAL", "BEGIN", strings.Join(fill, ";"), "COMMIT")
	f.expect(t, strings.Join(want, ", ")+"!")
	requirePeakUnder(t, r, 160e6)
}

func TestOpenXATransactionsShareOneFile(t *testing.T) {
	t.Parallel()
	open := 100
	if *fullSize {
		open = 6000
	}
	if !shared.mysql.MySQLAtLeast(8, 0, 29) {
		t.Skip("each open XA transaction would need a connection")
	}
	const size = 60_000
	f, dir := newFixture(t, newServer(t), "open"), rig.TempDir(t)
	f.Settings["spool_dir"] = dir
	r := f.lead(t)
	var prepare, commit, want []string
	for i := range open {
		prepare = append(prepare, fmt.Sprintf("XA START '%d'; INSERT t VALUES (%[1]d, REPEAT(LPAD(%[1]d, 4, '0'), %d)); "+
			"XA END '%[1]d'; XA PREPARE '%[1]d'", i, size/4))
		id := i * 7 % open
		commit, want = append(commit, fmt.Sprintf("XA COMMIT '%d'", id)), append(want, fmt.Sprintf("insert t %d!", id))
	}
	f.exec(t, prepare...)
	f.expect(t, "")
	if n := spoolFiles(t, r, dir); n != 1 {
		t.Errorf("%d files are open in spool_dir, want 1", n)
	}
	f.exec(t, commit...)
	for _, m := range f.expect(t, strings.Join(want, ", ")) {
		if value(t, m.After) != strings.Repeat(fmt.Sprintf("%04d", id(t, m.Event)), size/4) {
			t.Fatalf("row %s has another's value", m.Key)
		}
	}
	requirePeakUnder(t, r, 160e6)
	awaitNoSpoolFiles(t, r, dir)
}
