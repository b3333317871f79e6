package scan

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// Table is a table as it is now, and how to read it. Its exported fields do not
// change and may be shared. Its methods and its chunks are for one goroutine.
type Table struct {
	// Schema is what the binlog's table map would say.
	Schema *row.Table
	// KeyNames are the columns that order the rows. They are Schema.Key, unless the server counts no key as primary.
	KeyNames []string
	// Order digests all that the meaning of a cursor depends on.
	Order string

	columns []column
	index   string // the name of the key's index
	key     []keyPart
	hidden  bool // the key's values must appear nowhere
	tokens  Tokens
}

// Secrecy says which values must appear nowhere, not even in a token.
type Secrecy struct {
	// Hides reports whether any of a table's columns is hidden.
	Hides func(db, table string, columns ...string) bool
	// HashKey encrypts the tokens of a key that has such a column.
	HashKey config.HashKey
}

type column struct {
	row.Column
	sqlType     string // such as "enum"
	definition  string // such as "enum('a','b')"
	charsetName string
	collation   string
	charset     charset.Charset
	// primary is set on the columns of the key that the server counts as primary.
	primary bool
	// endsRow is set on the end of a system-versioned row. Each unique key has it, and it is the same in all rows that SELECT shows.
	endsRow bool
}

type keyPart struct {
	*column
	at         int // among the columns
	descending bool
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteTable(db, name string) string { return quoteName(db) + "." + quoteName(name) }

// Describe looks a table up. Its errors are refusals if the table cannot be read.
func Describe(conn *source.Conn, name source.Table, secrecy Secrecy) (*Table, error) {
	quoted := quoteTable(name.DB, name.Name)
	// This waits for DDL that is in the binlog but not yet committed. It also
	// fails if only some columns are granted, which SHOW would pass over.
	if _, err := conn.Query("SELECT * FROM " + quoted + " LIMIT 0"); err != nil {
		return nil, classify(err)
	}
	t := &Table{Schema: &row.Table{DB: name.DB, Name: name.Name}}
	if err := t.readColumns(conn); err != nil {
		return nil, classify(err)
	}
	indexes, err := conn.Named("SHOW INDEX FROM " + quoted)
	if err != nil {
		return nil, classify(err)
	}
	if hashed := t.chooseKey(indexes); t.key == nil && hashed != "" {
		return nil, Refuse("its only unique key of NOT NULL columns, %q, is a hash, in whose order it cannot be read; "+
			"add a primary key", hashed)
	} else if t.key == nil {
		return nil, Refuse("it has no primary key, nor a unique key of NOT NULL columns, to read it by; add one")
	}
	var hashKey config.HashKey
	t.hidden = secrecy.Hides(name.DB, name.Name, t.KeyNames...)
	if t.hidden {
		hashKey = secrecy.HashKey
		if hashKey == nil {
			return nil, Refuse("its key is hidden, so the snapshot's cursor must be encrypted; set shape.hash_key")
		}
	}
	t.tokens.seal = newSeal(hashKey)
	t.Order = t.digestOrder(hashKey)
	return t, nil
}

func (t *Table) readColumns(conn *source.Conn) error {
	where := fmt.Sprintf(" WHERE TABLE_SCHEMA = _utf8mb4 x'%x' AND TABLE_NAME = _utf8mb4 x'%x'", t.Schema.DB, t.Schema.Name)
	rows, err := conn.Query("SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME, COLUMN_KEY, " +
		"COALESCE(CHARACTER_OCTET_LENGTH, NUMERIC_PRECISION), COALESCE(DATETIME_PRECISION, NUMERIC_SCALE), IS_NULLABLE " +
		"FROM information_schema.COLUMNS" + where + " ORDER BY ORDINAL_POSITION")
	if err != nil {
		return err
	}
	for _, r := range rows {
		c, err := parseColumn(r, conn.MariaDB)
		if err != nil {
			return err
		}
		t.columns = append(t.columns, c)
		t.Schema.Columns = append(t.Schema.Columns, c.Column)
	}
	if conn.MariaDB {
		return t.readDefinition(conn)
	}
	return nil
}

// readDefinition finds what MariaDB's information_schema does not show, or not to every account.
func (t *Table) readDefinition(conn *source.Conn) error {
	shown, err := conn.Query("SHOW CREATE TABLE " + quoteTable(t.Schema.DB, t.Schema.Name))
	if err != nil {
		return err
	}
	def, err := schema.ParseShown(shown[0][1], schema.Server{MariaDB: true})
	if err != nil || len(def.Columns) != len(t.columns) {
		return nil // the binlog's rows get no more from it either
	}
	if def.VersionedByTransaction() {
		return Refuse("it is system-versioned by transaction id, so its changes are logged as statements, and cannot be published")
	}
	for i, c := range def.Columns {
		t.Schema.Columns[i].Native = c.Native()
		t.columns[i].endsRow = c.Generated == schema.RowEnd
	}
	return nil
}

// parseColumn reads one row of the query in readColumns.
func parseColumn(r []string, mariaDB bool) (c column, err error) {
	c = column{sqlType: r[1], definition: r[2], charsetName: r[3], collation: r[4], primary: r[5] == "PRI"}
	c.Name = r[0]
	c.Type = columnType(c.sqlType, mariaDB)
	c.Unsigned = c.Type != row.TypeEnum && c.Type != row.TypeSet && strings.Contains(c.definition, " unsigned") // labels can say so too
	c.Point = c.sqlType == "point"
	c.Length, _ = strconv.Atoi(r[6]) // NULL is zero
	c.Scale, _ = strconv.Atoi(r[7])
	c.Nullable = r[8] == "YES"
	if c.Type == 0 {
		return c, Refuse("column %q has the type %s, which is unknown to this release", c.Name, c.sqlType)
	}
	if size := packedSize(c.sqlType); size > 0 {
		c.Length = size
	}
	if c.charsetName != "" {
		c.charset, err = charset.Lookup(c.charsetName)
		if err != nil {
			return c, Refuse("column %q: %v; convert it to utf8mb4", c.Name, err)
		}
	}
	return c, nil
}

// columnType returns the type that the binlog has for a type of information_schema, or zero if that is unknown.
func columnType(sqlType string, mariaDB bool) row.Type {
	if sqlType == "vector" && mariaDB {
		return row.TypeVarBinary
	}
	return map[string]row.Type{
		"tinyint": row.TypeTinyInt, "smallint": row.TypeSmallInt, "mediumint": row.TypeMediumInt,
		"int": row.TypeInt, "bigint": row.TypeBigInt,
		"year": row.TypeYear, "float": row.TypeFloat, "double": row.TypeDouble, "decimal": row.TypeDecimal, "bit": row.TypeBit,
		"date": row.TypeDate, "time": row.TypeTime, "datetime": row.TypeDateTime, "timestamp": row.TypeTimestamp,
		"char": row.TypeChar, "varchar": row.TypeVarChar,
		"tinytext": row.TypeText, "text": row.TypeText, "mediumtext": row.TypeText, "longtext": row.TypeText,
		"binary": row.TypeBinary, "uuid": row.TypeBinary, "inet4": row.TypeBinary, "inet6": row.TypeBinary, "varbinary": row.TypeVarBinary,
		"tinyblob": row.TypeBlob, "blob": row.TypeBlob, "mediumblob": row.TypeBlob, "longblob": row.TypeBlob,
		"enum": row.TypeEnum, "set": row.TypeSet, "json": row.TypeJSON, "vector": row.TypeVector,
		"geometry": row.TypeGeometry, "point": row.TypeGeometry, "linestring": row.TypeGeometry, "polygon": row.TypeGeometry,
		"multipoint": row.TypeGeometry, "multilinestring": row.TypeGeometry, "multipolygon": row.TypeGeometry,
		"geomcollection": row.TypeGeometry, "geometrycollection": row.TypeGeometry,
	}[sqlType]
}

// packedSize is the size of the types that MariaDB shows as text but logs as bytes. It is zero for others.
func packedSize(sqlType string) int {
	switch sqlType {
	case "uuid", "inet6":
		return 16
	case "inet4":
		return 4
	}
	return 0
}

// chooseKey takes the first unique index that holds no NULL. The server lists the one that it counts as primary first.
// It returns the name of any that would do but for being a hash, as MariaDB makes of values that are too long to sort.
func (t *Table) chooseKey(parts []map[string]string) (hashed string) {
	for len(parts) > 0 {
		name := parts[0]["key_name"]
		usable, primary, sorted := true, true, true
		var key []keyPart
		for ; len(parts) > 0 && parts[0]["key_name"] == name; parts = parts[1:] {
			p := parts[0]
			at := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == p["column_name"] })
			if at < 0 || p["non_unique"] != "0" || p["null"] == "YES" || p["visible"] == "NO" || p["ignored"] == "YES" {
				usable = false
				continue
			}
			if t.columns[at].endsRow {
				continue
			}
			key = append(key, keyPart{column: &t.columns[at], at: at, descending: p["collation"] == "D"})
			primary = primary && t.columns[at].primary
			sorted = sorted && (primary || p["index_type"] != "HASH")
		}
		if usable && !sorted {
			hashed = name
		}
		if !usable || !sorted {
			continue
		}
		t.index = name
		t.key = key
		for _, part := range key {
			t.KeyNames = append(t.KeyNames, part.Name)
			if primary {
				t.Schema.Key = append(t.Schema.Key, part.at)
			}
		}
		break
	}
	return hashed
}

func (t *Table) digestOrder(hashKey config.HashKey) string {
	sum := hmac.New(sha256.New, hashKey)
	for _, part := range t.key {
		_, _ = fmt.Fprintln(sum, strconv.Quote(part.Name), part.definition, part.collation, part.descending)
	}
	return fmt.Sprintf("%.4x", sum.Sum(nil))
}
