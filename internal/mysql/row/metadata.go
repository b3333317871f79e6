package row

import (
	"bytes"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// Metadata is a table map's optional metadata. How much of it is logged depends on binlog_row_metadata.
// A list is nil if the server did not log it. Otherwise it has an entry for each column, except for Key.
type Metadata struct {
	Names    []string
	Unsigned []bool
	// Point is set for the spatial columns that are declared as POINT.
	Point []bool
	// Collations holds ids. An entry is zero if none was logged for that column.
	Collations []uint64
	// Labels holds the members of each ENUM and SET, in the column's own character set.
	Labels [][][]byte
	// Key indexes the columns, in key order.
	Key []int
}

// The sections of optional metadata that matter here. Most list only the
// columns of certain types, so one type that is counted wrongly would shift all
// that follow. Every section must therefore be used up exactly.
const (
	sectionSigns               = 1
	sectionDefaultCharset      = 2
	sectionCharsets            = 3
	sectionNames               = 4
	sectionSetLabels           = 5
	sectionEnumLabels          = 6
	sectionSpatialTypes        = 7
	sectionKey                 = 8
	sectionPrefixKey           = 9
	sectionLabelDefaultCharset = 10
	sectionLabelCharsets       = 11
)

// sections holds the bytes of each section by its id, and nil for one that is not logged.
type sections [sectionLabelCharsets + 1][]byte

func readSections(r *wire.Reader) (s sections) {
	for r.Len() > 0 {
		id := int(r.Byte())
		section := r.Bytes(int(r.Packed()))
		if id < len(s) {
			s[id] = section
		}
	}
	return s
}

func (m *TableMap) readNames(section []byte) error {
	if section == nil {
		return nil
	}
	r := wire.NewReader(section)
	m.Metadata.Names = make([]string, len(m.Columns))
	for i := range m.Columns {
		m.Metadata.Names[i] = string(r.Bytes(int(r.Packed())))
	}
	if !usedUp(&r) {
		return m.metadataError("names")
	}
	return nil
}

// readMetadata decodes the sections that depend on the columns' types.
func (m *TableMap) readMetadata(s *sections) error {
	if err := m.readSigns(s[sectionSigns]); err != nil {
		return err
	}
	if err := m.readSpatialTypes(s[sectionSpatialTypes]); err != nil {
		return err
	}
	if err := m.readCollations(m.stringColumns(), s[sectionDefaultCharset], s[sectionCharsets]); err != nil {
		return err
	}
	if err := m.readCollations(m.columnsOf(TypeEnum, TypeSet), s[sectionLabelDefaultCharset], s[sectionLabelCharsets]); err != nil {
		return err
	}
	if err := m.readLabels(m.columnsOf(TypeEnum), s[sectionEnumLabels]); err != nil {
		return err
	}
	if err := m.readLabels(m.columnsOf(TypeSet), s[sectionSetLabels]); err != nil {
		return err
	}
	return m.readKey(s[sectionKey], s[sectionPrefixKey])
}

// leftOut reports whether a section is missing, and may be. A server that logs names logs every
// section that the table has columns for, so there a missing section is read as an empty one.
func (m *TableMap) leftOut(section []byte) bool { return section == nil && m.Metadata.Names == nil }

func (m *TableMap) columnsOf(types ...Type) []int {
	columns := make([]int, 0, len(m.Columns))
	for i := range m.Columns {
		if slices.Contains(types, m.Columns[i].Type) {
			columns = append(columns, i)
		}
	}
	return columns
}

// stringColumns lists the columns besides ENUM and SET for which the server logs a collation.
func (m *TableMap) stringColumns() []int {
	if m.dialect.MariaDB {
		return m.columnsOf(TypeChar, TypeVarChar, TypeText, TypeVector, TypeGeometry)
	}
	return m.columnsOf(TypeChar, TypeVarChar, TypeText, TypeVector)
}

func (m *TableMap) readSigns(section []byte) error {
	if m.leftOut(section) {
		return nil
	}
	numbers := m.columnsOf(TypeTinyInt, TypeSmallInt, TypeMediumInt, TypeInt, TypeBigInt, TypeYear, TypeFloat, TypeDouble, TypeDecimal)
	if m.dialect.YearLacksSign {
		numbers = slices.DeleteFunc(numbers, func(i int) bool { return m.Columns[i].Type == TypeYear })
	}
	if len(section) != bitmapSize(len(numbers)) {
		return m.metadataError("signs")
	}
	m.Metadata.Unsigned = make([]bool, len(m.Columns))
	for n, i := range numbers {
		m.Metadata.Unsigned[i] = section[n/8]&(0x80>>(n%8)) != 0
	}
	return nil
}

func (m *TableMap) readSpatialTypes(section []byte) error {
	const point = 1
	if m.leftOut(section) {
		return nil
	}
	columns := m.columnsOf(TypeGeometry)
	if len(section) != len(columns) {
		return m.metadataError("spatial types")
	}
	m.Metadata.Point = make([]bool, len(m.Columns))
	for n, i := range columns {
		m.Metadata.Point[i] = section[n] == point
	}
	return nil
}

// readCollations reads whichever form the server found shorter: a default with
// exceptions, or a collation for each column.
func (m *TableMap) readCollations(columns []int, withDefault, listed []byte) error {
	if m.leftOut(withDefault) && m.leftOut(listed) {
		return nil
	}
	if m.Metadata.Collations == nil {
		m.Metadata.Collations = make([]uint64, len(m.Columns))
	}
	collations := m.Metadata.Collations
	r := wire.NewReader(listed)
	if withDefault == nil {
		for _, i := range columns {
			collations[i] = r.Packed()
		}
	} else {
		r = wire.NewReader(withDefault)
		common := r.Packed()
		for _, i := range columns {
			collations[i] = common
		}
		for r.Len() > 0 {
			n := r.Packed()
			if n >= uint64(len(columns)) {
				return m.metadataError("character sets")
			}
			collations[columns[n]] = r.Packed()
		}
	}
	if !usedUp(&r) {
		return m.metadataError("character sets")
	}
	return nil
}

// maxSetLabels is the most members that a SET can have.
const maxSetLabels = 64

func (m *TableMap) readLabels(columns []int, section []byte) error {
	if m.leftOut(section) {
		return nil
	}
	if m.Metadata.Labels == nil {
		m.Metadata.Labels = make([][][]byte, len(m.Columns))
	}
	r := wire.NewReader(bytes.Clone(section)) // the labels point into it
	for _, i := range columns {
		n := r.Packed()
		if n > uint64(r.Len()) || m.Columns[i].Type == TypeSet && n > maxSetLabels {
			return m.metadataError("labels")
		}
		labels := make([][]byte, n)
		for j := range labels {
			labels[j] = r.Bytes(int(r.Packed()))
		}
		m.Metadata.Labels[i] = labels
	}
	if !usedUp(&r) {
		return m.metadataError("labels")
	}
	return nil
}

// readKey reads whichever form the server logged. The second gives the length of a prefix after each column.
func (m *TableMap) readKey(plain, withPrefixes []byte) error {
	r := wire.NewReader(plain)
	if withPrefixes != nil {
		r = wire.NewReader(withPrefixes)
	}
	for r.Len() > 0 {
		i := r.Packed()
		if withPrefixes != nil {
			r.Packed() // events carry the whole value, not the indexed part
		}
		if r.Err() != nil || i >= uint64(len(m.Columns)) {
			return m.metadataError("key columns")
		}
		if !slices.Contains(m.Metadata.Key, int(i)) {
			m.Metadata.Key = append(m.Metadata.Key, int(i))
		}
	}
	return nil
}

func (m *TableMap) metadataError(what string) error {
	return tableError(m.DB, m.Name, damaged("the "+what+" in its table map do not fit its columns"))
}
