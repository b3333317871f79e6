package row_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// withoutMetadata cuts a table map down to what a server without optional metadata logs.
func withoutMetadata(tableMap []byte) []byte {
	r := wire.NewReader(tableMap)
	r.Skip(int(r.Byte()) + 1) // the database
	r.Skip(int(r.Byte()) + 1) // the table
	columns := int(r.Packed())
	r.Skip(columns)
	r.Skip(int(r.Packed())) // the types' parameters
	r.Skip((columns + 7) / 8)
	return tableMap[:len(tableMap)-r.Len()]
}

// checkBinding checks that a sample's table map, without its metadata and bound to def, gives the recorded events.
func checkBinding(t *testing.T, k sample, def row.Definition) {
	t.Helper()
	bare, err := row.ParseTableMap(withoutMetadata(k.TableMap), k.Dialect)
	check(t, err)
	if !reflect.DeepEqual(bare.Metadata, row.Metadata{}) {
		t.Fatalf("%s: metadata is left: %+v", k.Name, bare.Metadata)
	}
	if _, err := bare.Definition(); !errors.Is(err, row.ErrNoNames) {
		t.Fatalf("%s: got %v, want ErrNoNames", k.Name, err)
	}
	table, err := bare.Bind(def)
	check(t, err)
	p := pipelineOf(k, table, new(row.Rows))
	check(t, p.run())
	if want := slices.Concat(k.Events...); !bytes.Equal(p.out, want) {
		t.Errorf("%s:\n got %s\nwant %s", k.Name, p.out, want)
	}
}

func TestBindToDefinitionByHand(t *testing.T) {
	orders := row.Definition{Key: []int{0}, Columns: []row.ColumnDefinition{
		{Name: "id"},
		{Name: "customer", Unsigned: true},
		{Name: "total"},
		{Name: "status", Labels: [][]byte{[]byte("new"), []byte("paid")}},
		{Name: "city", Charset: "utf8mb4"},
		{Name: "note", Charset: "utf8mb4"},
		{Name: "attrs", Charset: "utf8mb4"},
		{Name: "rating"},
		{Name: "placed"},
		{Name: "seen"},
	}}
	checkBinding(t, sampleNamed(t, "mysql/orders"), orders)
	checkBinding(t, sampleNamed(t, "mariadb/orders"), orders)
}

// The samples have every type and character set, so this shows that a Definition holds all that the metadata adds.
func TestDefinitionStandsInForMetadata(t *testing.T) {
	for _, k := range samples(t) {
		full, err := row.ParseTableMap(k.TableMap, k.Dialect)
		check(t, err)
		def, err := full.Definition()
		check(t, err)
		checkBinding(t, k, def)
	}
}

// Under binlog_row_metadata = MINIMAL a server logs signs and collations, but no names, labels or key.
func TestParseMinimalMetadata(t *testing.T) {
	const (
		columns  = "\x01d\x00\x01t\x00\x03\x03\x0f\xfe\x04\x0a\x00\xf7\x01\x02" // INT, VARCHAR(10) NULL, ENUM
		metadata = "\x01\x01\x80\x03\x01\x08"
	)
	m, err := row.ParseTableMap([]byte(columns+metadata), row.Dialect{})
	check(t, err)
	if want := (row.Metadata{Unsigned: []bool{true, false, false}, Collations: []uint64{0, 8, 0}}); !reflect.DeepEqual(m.Metadata, want) {
		t.Errorf("got %+v, want %+v", m.Metadata, want)
	}
	if c := m.Columns[1]; c.Type != row.TypeVarChar || c.Length != 10 || !c.Nullable || m.Columns[0].Nullable {
		t.Errorf("got %+v", m.Columns)
	}
}

func TestMissingNamesAreReportedBeforeAType(t *testing.T) {
	oldDecimal := withoutMetadata(oneColumn("\x00", "", ""))
	if _, err := row.ParseTable(oldDecimal, row.Dialect{}); !errors.Is(err, row.ErrNoNames) {
		t.Errorf("got %v, want ErrNoNames", err)
	}
	if _, err := row.ParseTableMap(oldDecimal, row.Dialect{}); err == nil || !strings.Contains(err.Error(), `column "@1": it has a format`) {
		t.Errorf("got %v, want the column by its number", err)
	}
}

func TestBindRefusesWhatCannotBeApplied(t *testing.T) {
	text := oneColumn("\xfc", "\x01", "")
	set := oneColumn("\xfe", "\xf8\x08", "")
	for _, c := range []struct {
		tableMap []byte
		def      row.Definition
		want     string
	}{
		{text, row.Definition{}, "its definition has 0 columns, but its table map has 1"},
		{text, row.Definition{Columns: []row.ColumnDefinition{{Charset: "latin1"}}, Key: []int{1}}, "the key in its definition"},
		{text, row.Definition{Columns: []row.ColumnDefinition{{Name: "c"}}}, `column "c": character set ""`},
		{set, row.Definition{Columns: []row.ColumnDefinition{{Labels: make([][]byte, 65)}}}, "more labels than a SET can have"},
	} {
		m, err := row.ParseTableMap(withoutMetadata(c.tableMap), row.Dialect{})
		check(t, err)
		if _, err := m.Bind(c.def); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
