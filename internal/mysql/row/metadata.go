package row

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// The sections of a table map's optional metadata that matter here. Most list
// only the columns of certain types, so one type counted wrongly would shift
// all that follow; every section must therefore be used up exactly.
const (
	metaSigns               = 1
	metaDefaultCharset      = 2
	metaCharsets            = 3
	metaNames               = 4
	metaSetLabels           = 5
	metaEnumLabels          = 6
	metaShapes              = 7
	metaKey                 = 8
	metaPrefixKey           = 9
	metaLabelDefaultCharset = 10
	metaLabelCharsets       = 11
)

// binaryCollation makes a string BINARY, VARBINARY or BLOB.
const binaryCollation = 63

// pointShape is the spatial type POINT.
const pointShape = 1

type metadata [metaLabelCharsets + 1][]byte

func readMetadata(r *wire.Reader) (m metadata) {
	for r.Len() > 0 {
		id := int(r.Byte())
		if section := r.Bytes(int(r.Packed())); id < len(m) {
			m[id] = section
		}
	}
	return m
}

func (t *Table) readColumnNames(section []byte, n int) error {
	r := wire.NewReader(section)
	// No server allows half as many.
	const maxColumns = 10000
	if n <= maxColumns {
		t.plan = make([]field, n)
	}
	for i := range t.plan {
		t.plan[i].Name = string(r.Bytes(int(r.Packed())))
	}
	if t.plan == nil || !usedUp(&r) {
		return t.misfit("names")
	}
	return nil
}

// describe adds signs, shapes, character sets and labels to the plan.
func (t *Table) describe(m *metadata, d Dialect) error {
	numbers := t.columnsOf(TypeTinyInt, TypeSmallInt, TypeMediumInt, TypeInt, TypeBigInt, TypeYear, TypeFloat, TypeDouble, TypeDecimal)
	if d.YearLacksSign {
		numbers = slices.DeleteFunc(numbers, func(i int) bool { return t.plan[i].Type == TypeYear })
	}
	if len(m[metaSigns]) != bitmapSize(len(numbers)) {
		return t.misfit("signs")
	}
	for n, i := range numbers {
		t.plan[i].Unsigned = m[metaSigns][n/8]&(0x80>>(n%8)) != 0
		t.plan[i].oneZero = d.MariaDB
	}

	shapes := t.columnsOf(TypeGeometry)
	if len(m[metaShapes]) != len(shapes) {
		return t.misfit("spatial types")
	}
	for n, i := range shapes {
		t.plan[i].Point = m[metaShapes][n] == pointShape
	}

	strings := []Type{TypeChar, TypeVarChar, TypeText, TypeVector}
	if d.MariaDB {
		strings = append(strings, TypeGeometry)
	}
	if err := t.readCharsets(t.columnsOf(strings...), m[metaDefaultCharset], m[metaCharsets], d); err != nil {
		return err
	}
	if err := t.readCharsets(t.columnsOf(TypeEnum, TypeSet), m[metaLabelDefaultCharset], m[metaLabelCharsets], d); err != nil {
		return err
	}
	if err := t.readLabels(t.columnsOf(TypeEnum), m[metaEnumLabels]); err != nil {
		return err
	}
	return t.readLabels(t.columnsOf(TypeSet), m[metaSetLabels])
}

func (t *Table) columnsOf(types ...Type) []int {
	var columns []int
	for i := range t.plan {
		if slices.Contains(types, t.plan[i].Type) {
			columns = append(columns, i)
		}
	}
	return columns
}

// readCharsets reads whichever form the server found shorter: a default with
// exceptions, or a collation for each column.
func (t *Table) readCharsets(columns []int, withDefault, listed []byte, d Dialect) error {
	collations := make([]uint64, len(columns))
	r := wire.NewReader(listed)
	if withDefault == nil {
		for n := range collations {
			collations[n] = r.Packed()
		}
	} else {
		r = wire.NewReader(withDefault)
		common := r.Packed()
		for n := range collations {
			collations[n] = common
		}
		for r.Len() > 0 {
			n, id := r.Packed(), r.Packed()
			if n >= uint64(len(collations)) {
				return t.misfit("character sets")
			}
			collations[n] = id
		}
	}
	if !usedUp(&r) {
		return t.misfit("character sets")
	}
	for n, i := range columns {
		if err := t.plan[i].setCollation(collations[n], d); err != nil {
			return t.columnFault(i, err)
		}
	}
	return nil
}

func (f *field) setCollation(id uint64, d Dialect) (err error) {
	if id == binaryCollation {
		switch f.Type {
		case TypeChar:
			f.Type = TypeBinary
		case TypeVarChar:
			f.Type = TypeVarBinary
		case TypeText:
			f.Type = TypeBlob
		default:
		}
		return nil
	}
	name, ok := d.Charsets[id]
	if !ok {
		return fmt.Errorf("it has collation %d, which the source does not list: read from the server that logged it, or convert the column to utf8mb4; %s", id, wayOn)
	}
	if f.charset, err = charset.Lookup(name); err != nil {
		return fmt.Errorf("%w: upgrade binlogd or convert the column to utf8mb4; %s", err, wayOn)
	}
	return nil
}

func (t *Table) readLabels(columns []int, section []byte) error {
	r := wire.NewReader(section)
	for _, i := range columns {
		f := &t.plan[i]
		n := r.Packed()
		if n > uint64(r.Len()) || f.Type == TypeSet && n > 64 {
			return t.misfit("labels")
		}
		f.Labels = make([][]byte, n)
		for j := range f.Labels {
			f.Labels[j] = f.charset.Append(nil, r.Bytes(int(r.Packed())))
		}
	}
	if !usedUp(&r) {
		return t.misfit("labels")
	}
	return nil
}

func (t *Table) readKey(m *metadata) error {
	r, prefixes := wire.NewReader(m[metaKey]), m[metaPrefixKey] != nil
	if prefixes {
		r = wire.NewReader(m[metaPrefixKey])
	}
	for r.Len() > 0 {
		i := r.Packed()
		if prefixes {
			r.Packed() // events carry the whole value, not the indexed part
		}
		if r.Err() != nil || i >= uint64(len(t.Columns)) {
			return t.misfit("key columns")
		}
		if !slices.Contains(t.Key, int(i)) {
			t.Key = append(t.Key, int(i))
		}
	}
	return nil
}

func (t *Table) misfit(what string) error {
	return t.fault(damaged("the " + what + " in its table map do not fit its columns"))
}

func usedUp(r *wire.Reader) bool { return r.Err() == nil && r.Len() == 0 }
