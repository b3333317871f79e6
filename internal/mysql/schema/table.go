package schema

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Table is a table's definition. It has no name, so a rename leaves it as it is.
type Table struct {
	// Columns leaves out those that the server adds and SHOW CREATE TABLE does not show.
	Columns []Column `json:"columns"`
	// Key names the columns of the key that the server logs as primary, which may be a unique one.
	Key []string `json:"key,omitempty"`
	// Indexes are in the server's order, which decides what Key is.
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Former names the latest columns to have been dropped. Copies may still hold their values.
	Former []string `json:"former,omitempty"`
	// Charset is the default for new columns.
	Charset string `json:"charset"`
	// Engine is in lower case. It is taken to be InnoDB if no statement has named it.
	Engine string `json:"engine"`
	// Versioned is set by MariaDB's WITH SYSTEM VERSIONING.
	Versioned bool `json:"versioned,omitempty"`
	// Shadowed is set once a temporary table of the same name has been logged, as only a session that logs statements does.
	Shadowed bool `json:"shadowed,omitempty"`
	// GuessedName is a listed index that may have yielded its name to a unique key. The names of the unique keys are then a guess.
	GuessedName string `json:"guessed_name,omitempty"`
	// Sequence is set on MariaDB's sequences.
	Sequence bool `json:"sequence,omitempty"`
	// Period is MariaDB's application-time period.
	Period Period `json:"period,omitzero"`
}

// Column is one column of a Table.
type Column struct {
	Name string `json:"name"`
	// Type is a key of columnTypes. A binary string has a text type and the character set "binary".
	Type string `json:"type"`
	// Length is the characters of a CHAR or VARCHAR, the precision of a DECIMAL, the bits of a BIT or the dimensions of a VECTOR.
	Length int `json:"length,omitempty"`
	// Scale is the number of fractional digits of a DECIMAL or a time.
	Scale    int     `json:"scale,omitempty"`
	Unsigned bool    `json:"unsigned,omitempty"`
	NotNull  bool    `json:"not_null,omitempty"`
	Charset  string  `json:"charset,omitempty"`
	Labels   []Label `json:"labels,omitempty"`
	// Inexact indexes the Labels in which a '?' may stand for characters that the server did not show.
	Inexact []int `json:"inexact,omitempty"`
	// Garbled is set if CONVERT TO has changed what the bytes of Labels mean. The catalogue may then show only parts of them.
	Garbled       bool `json:"garbled,omitempty"`
	AutoIncrement bool `json:"auto_increment,omitempty"`
	Compressed    bool `json:"compressed,omitempty"`
	// Rounds is the "M,D" of a FLOAT or DOUBLE that has them.
	Rounds string `json:"rounds,omitempty"`
	// Invisible is kept on MySQL alone, where it tells a generated primary key from one that looks like it.
	Invisible bool `json:"invisible,omitempty"`
	// JSON is set on a LONGTEXT that MariaDB checks to be JSON, which is all that its type of that name means.
	JSON bool `json:"json,omitempty"`
	// Bytes holds each label as the server stores it, if CONVERT TO has left some that Labels cannot give back.
	Bytes []Label `json:"bytes,omitempty"`
	// Generated is one of the constants below, or empty.
	Generated string `json:"generated,omitempty"`
}

// The ways in which a column is generated. The last two bound the system time of a versioned row.
const (
	Virtual  = "virtual"
	Stored   = "stored"
	RowStart = "row start"
	RowEnd   = "row end"
)

// Label is a member of an ENUM or SET. It is UTF-8, unless the column's character set is binary.
type Label string

// binaryLabel is the JSON of a label that a JSON string cannot hold.
type binaryLabel struct {
	Hex string `json:"hex"`
}

// MarshalJSON writes a string if it can.
func (l Label) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(l)) {
		return json.Marshal(string(l))
	}
	return json.Marshal(binaryLabel{Hex: hex.EncodeToString([]byte(l))})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (l *Label) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(l))
	}
	var b binaryLabel
	if err := json.Unmarshal(data, &b); err != nil {
		return err
	}
	decoded, err := hex.DecodeString(b.Hex)
	*l = Label(decoded)
	return err
}

// Index is a key of any kind. Even a plain one matters, since it takes a name that a unique one would otherwise get.
type Index struct {
	Name string `json:"name"`
	// Kind is one of the constants below, or empty for a plain index.
	Kind  string `json:"kind,omitempty"`
	Parts []Part `json:"parts"`
	// Hash is set on a unique key for which MariaDB adds a hidden column.
	Hash bool `json:"hash,omitempty"`
	// WithoutOverlaps is set if the table's Period follows Parts.
	WithoutOverlaps bool `json:"without_overlaps,omitempty"`
	// Implicit is set if the server made the index for a foreign key. It drops such an index when another can serve.
	Implicit bool `json:"implicit,omitempty"`
	// Listed is set on a plain index from the catalogue, which does not say whether it is implicit. One outlives its foreign key.
	Listed bool `json:"listed,omitempty"`
	// MaybeImplicit is set if a listed index looks implicit, and is taken to be so.
	MaybeImplicit bool `json:"maybe_implicit,omitempty"`
	// rank is set only while a table's indexes are put in order.
	rank int
}

// The kinds of Index.
const (
	Primary  = "primary"
	Unique   = "unique"
	Fulltext = "fulltext"
	Spatial  = "spatial"
	Vector   = "vector"
)

// Part is one part of an Index.
type Part struct {
	// Column is empty for an expression.
	Column string `json:"column,omitempty"`
	// Prefix is the number of characters that are indexed, or zero for all.
	Prefix int `json:"prefix,omitempty"`
	// Descending is kept only for MySQL 8, where such a part does not serve a foreign key.
	Descending bool `json:"descending,omitempty"`
}

// Period is a pair of columns that bound a time.
type Period struct {
	Name  string `json:"name"`
	Start string `json:"start"`
	End   string `json:"end"`
}

// sameName compares the names of columns or indexes. The servers ignore case in those, but not accents.
func sameName(a, b string) bool {
	return a == b || strings.Map(unicode.ToLower, a) == strings.Map(unicode.ToLower, b)
}

// column returns the place of a column, or -1.
func (t *Table) column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return sameName(c.Name, name) })
}

// Column returns the column of a name, or nil.
func (t *Table) Column(name string) *Column {
	if i := t.column(name); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// index returns the place of an index, or -1.
func (t *Table) index(name string) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return sameName(x.Name, name) })
}

// generated returns the place of the first column that is generated in a certain way, or -1.
func (t *Table) generated(how string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Generated == how })
}

func (x Index) isUnique() bool { return x.Kind == Primary || x.Kind == Unique }
