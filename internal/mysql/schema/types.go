package schema

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// columnType is how a type is logged.
type columnType struct {
	logged row.Type
	// size is the bytes of a value without its fraction, or those of the length before a long value. It is zero where it varies.
	size int
}

// columnTypes has one name for each type.
var columnTypes = map[string]columnType{
	"tinyint": {row.TypeTinyInt, 1}, "smallint": {row.TypeSmallInt, 2}, "mediumint": {row.TypeMediumInt, 3},
	"int": {row.TypeInt, 4}, "bigint": {row.TypeBigInt, 8},
	"float": {row.TypeFloat, 4}, "double": {row.TypeDouble, 8}, "decimal": {row.TypeDecimal, 0}, "bit": {row.TypeBit, 0},

	"year": {row.TypeYear, 1}, "date": {row.TypeDate, 3}, "time": {row.TypeTime, 3},
	"datetime": {row.TypeDateTime, 5}, "timestamp": {row.TypeTimestamp, 4},

	"char": {row.TypeChar, 0}, "varchar": {row.TypeVarChar, 0}, "enum": {row.TypeEnum, 0}, "set": {row.TypeSet, 0},
	"tinytext": {row.TypeText, 1}, "text": {row.TypeText, 2}, "mediumtext": {row.TypeText, 3}, "longtext": {row.TypeText, 4},
	"json": {row.TypeJSON, 4}, "vector": {row.TypeVector, 4},
	"uuid": {row.TypeChar, 16}, "inet4": {row.TypeChar, 4}, "inet6": {row.TypeChar, 16},

	"geometry": {row.TypeGeometry, 4}, "geometrycollection": {row.TypeGeometry, 4},
	"point": {row.TypeGeometry, 4}, "linestring": {row.TypeGeometry, 4}, "polygon": {row.TypeGeometry, 4},
	"multipoint": {row.TypeGeometry, 4}, "multilinestring": {row.TypeGeometry, 4}, "multipolygon": {row.TypeGeometry, 4},
}

var synonyms = map[string]string{
	"bool": "tinyint", "boolean": "tinyint", "int1": "tinyint", "int2": "smallint", "int3": "mediumint", "middleint": "mediumint",
	"integer": "int", "int4": "int", "int8": "bigint", "float4": "float", "float8": "double",
	"dec": "decimal", "numeric": "decimal", "fixed": "decimal", "sql_tsi_year": "year",
	"character": "char", "varcharacter": "varchar", "geomcollection": "geometrycollection",
}

// oracleTypes are further synonyms under MariaDB's sql_mode ORACLE.
var oracleTypes = map[string]string{"varchar2": "varchar", "raw": "varbinary", "clob": "longtext", "number": "decimal"}

// binaryTypes gives the text type that each binary one is, in the character set "binary".
var binaryTypes = map[string]string{
	"binary": "char", "varbinary": "varchar", "tinyblob": "tinytext", "blob": "text", "mediumblob": "mediumtext", "longblob": "longtext",
}

func (c *Column) logged() row.Type { return columnTypes[c.Type].logged }

func (c *Column) isText() bool { return c.logged() == row.TypeText }

func (c *Column) isSpatial() bool { return c.logged() == row.TypeGeometry }

// isShortString is false for MariaDB's UUID and its like, although they are logged as BINARY.
func (c *Column) isShortString() bool { return c.Type == "char" || c.Type == "varchar" }

func (c *Column) hasLabels() bool { return c.Type == "enum" || c.Type == "set" }

func (c *Column) hasCharset() bool { return c.isShortString() || c.isText() || c.hasLabels() }

// textCapacity returns the most bytes that a TEXT or BLOB holds.
func (c *Column) textCapacity() int64 { return 1<<(8*columnTypes[c.Type].size) - 1 }

// textType returns the smallest type that holds some bytes.
func textType(bytes int64) string {
	switch {
	case bytes < 1<<8:
		return "tinytext"
	case bytes < 1<<16:
		return "text"
	case bytes < 1<<24:
		return "mediumtext"
	}
	return "longtext"
}

// dataType reads a type with its length or labels.
func (p *parser) dataType(c *columnSpec) {
	c.Type = p.typeName(c)
	if _, known := columnTypes[c.Type]; !known {
		p.fail(fmt.Errorf("binlogd does not know the type %.64q of column %s", c.Type, c.Name))
		return
	}
	if c.hasLabels() {
		c.literals = p.labelList()
		return
	}
	length, scale := -1, -1
	if p.accept("(") {
		length = p.number()
		if p.accept(",") {
			scale = p.number()
		}
		p.expect(")")
	}
	c.setSize(length, scale, p.session.Server)
	if scale >= 0 && (c.Type == "float" || c.Type == "double") {
		c.Rounds = fmt.Sprintf("%d,%d", length, scale)
	}
}

// typeName reads the words of a type, and sets what they imply besides.
func (p *parser) typeName(c *columnSpec) string {
	if p.token.Kind != statement.Word {
		p.unexpected()
		return ""
	}
	if p.accept("NATIONAL") || p.token.Is("NCHAR", "NVARCHAR") {
		c.Charset = utf8mb3
	}
	name := p.imitatedType()
	if synonym, ok := synonyms[name]; ok {
		name = synonym
	}
	if text, ok := binaryTypes[name]; ok {
		c.Charset = binary
		return text
	}
	switch name {
	case "char", "nchar":
		if p.acceptAny("VARYING", "VARCHAR", "VARCHARACTER") {
			return "varchar"
		}
		return "char"
	case "nvarchar":
		return "varchar"
	case "long":
		if p.accept("VARBINARY") {
			c.Charset = binary
		}
		_ = p.accept("CHAR", "VARYING") || p.accept("CHARACTER", "VARYING") || p.acceptAny("VARCHAR", "VARCHARACTER")
		return "mediumtext"
	case "real":
		p.accept("PRECISION")
		if p.session.SQLMode&modeRealAsFloat != 0 {
			return "float"
		}
		return "double"
	case "double":
		p.accept("PRECISION")
	case "serial":
		c.Unsigned = true
		c.setSerial()
		return "bigint"
	case "json":
		if p.session.MariaDB {
			c.Charset = utf8mb4
			c.JSON = true
			return "longtext"
		}
	}
	return name
}

// imitatedType takes a type's first word, and translates it if it means something else in a mode that imitates another database.
func (p *parser) imitatedType() string {
	oracle := p.session.MariaDB && p.session.SQLMode&modeOracle != 0
	remapped := "" // the type that stands for DATETIME
	switch {
	case p.accept("MARIADB_SCHEMA", "."):
	case p.accept("ORACLE_SCHEMA", "."):
		remapped = "date"
	case p.accept("MAXDB_SCHEMA", "."):
		remapped = "timestamp"
	case oracle:
		remapped = "date"
	case p.session.SQLMode&modeMaxDB != 0:
		remapped = "timestamp"
	}
	name := strings.ToLower(p.take())
	sized := p.token.Is("(")
	switch {
	case name == remapped && name != "":
		return "datetime"
	case !oracle:
		return name
	case name == "blob" && !sized:
		return "longblob"
	case name == "number" && !sized:
		return "double"
	}
	return cmp.Or(oracleTypes[name], name)
}

// setSize takes the numbers after a type's name. A negative one was not given.
func (c *columnSpec) setSize(length, scale int, s Server) {
	const floatBits, defaultDigits, defaultDimensions = 24, 10, 2048
	switch c.Type {
	case "float":
		if scale < 0 && length > floatBits {
			c.Type = "double"
		}
	case "decimal":
		c.Length, c.Scale = length, max(scale, 0)
		if length <= 0 {
			c.Length = defaultDigits
		}
	case "bit":
		c.Length = max(length, 1)
	case "char", "varchar":
		c.Length = length
		if length < 0 {
			c.Length = 1
		}
	case "vector":
		c.Length = length
		if length < 0 {
			c.Length = defaultDimensions
		}
	case "time", "datetime", "timestamp":
		c.Scale = max(length, 0)
	case "text":
		c.textLength, c.sized = max(length, 0), length >= 0
		if length == 0 && !s.MariaDB && s.Version >= 80000 {
			c.Type = "tinytext"
		}
	}
}

// fit gives a string the type that its length needs in its character set. textLength is the characters that a TEXT must hold, if any.
func (c *Column) fit(textLength int64, s Server) {
	longestVarChar := int64(65535)
	if s.MariaDB {
		longestVarChar = 65532
	}
	width := int64(maxCharBytes(c.Charset))
	switch {
	case c.Type == "varchar" && int64(c.Length)*width > longestVarChar: // in strict mode the statement would have failed
		c.Type = textType(int64(c.Length) * width)
		c.Length = 0
	case c.isText() && textLength > 0:
		c.Type = textType(textLength * width)
	}
}
