package sqlgen

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// columnType draws a type under any of its names.
func (w *Workload) columnType() (text string, f field) {
	draw := func(weight int, kind func() (string, field)) choice {
		return choice{weight, func() { text, f = kind() }}
	}
	w.oneOf(draw(22, w.integerType), draw(8, w.numberType), draw(12, w.timeType), draw(20, w.shortTextType), draw(10, w.longTextType),
		draw(8, w.bytesType), draw(14, w.labelType), draw(6, w.otherType), draw(only(w.dialect.MariaDB, 6), w.mariaDBType),
		draw(only(w.session.has("ORACLE"), 15), w.oracleType))
	return text, f
}

func (w *Workload) sign() string {
	return w.versioned(w.maybe(55, " UNSIGNED", " UNSIGNED", " SIGNED", " ZEROFILL", " UNSIGNED ZEROFILL", " ZEROFILL UNSIGNED"))
}

func (w *Workload) integerType() (string, field) {
	if w.chance(8) {
		return w.pick("BOOL", "BOOLEAN", "BOOL", "SERIAL"), field{family: "int"}
	}
	name := w.pick("TINYINT", "INT1", "SMALLINT", "INT2", "MEDIUMINT", "INT3", "MIDDLEINT", "INT", "INTEGER", "INT4", "BIGINT", "INT8")
	return name + w.maybe(25, "(1)", "(11)", " (20)") + w.sign(), field{family: "int"}
}

func (w *Workload) numberType() (string, field) {
	if w.chance(50) {
		precision := w.between(1, 65)
		size := w.pick("", "(0)", fmt.Sprintf("(%d)", precision), fmt.Sprintf("(%d, %d)", precision, w.between(0, min(precision, 30))))
		return w.pick("DECIMAL", "DEC", "NUMERIC", "FIXED") + size + w.sign(), field{family: "decimal"}
	}
	return w.pick("FLOAT", "FLOAT(24)", "FLOAT(25)", "FLOAT(53)", "FLOAT(30, 2)", "FLOAT4", "FLOAT8", "DOUBLE", "DOUBLE PRECISION",
		"DOUBLE(10, 3)", "REAL", "REAL", "REAL(8, 2)") + w.sign(), field{family: "double"}
}

func (w *Workload) timeType() (string, field) {
	if w.chance(25) {
		return w.pick("DATE", "DATE", "YEAR", "YEAR(4)", "SQL_TSI_YEAR"), field{family: "date"}
	}
	name := w.pick("TIME", "DATETIME", "TIMESTAMP", "TIMESTAMP")
	f := field{family: strings.ToLower(name)}
	if w.chance(50) {
		f.length = w.between(0, 6)
		name += fmt.Sprintf("(%d)", f.length)
	}
	return name, f
}

func (w *Workload) charset() string {
	if w.chance(60) {
		return w.pick("latin1", "utf8mb4", "utf8mb4", "utf8", "utf8mb3", "gbk", "cp1251", "utf16", "ascii", "binary")
	}
	return element(w, w.dialect.Charsets)
}

// charsetOfAnyBytes is for labels that the server stores unconverted. The servers differ over bytes that are no text in their set.
func (w *Workload) charsetOfAnyBytes() string { return w.pick("latin1", "binary", "koi8r") }

func (w *Workload) collation(charset string) string {
	if w.dialect.UUIDs && charset == "utf8mb4" && w.chance(20) {
		return "utf8mb4_uca1400_ai_ci"
	}
	if strings.HasPrefix(charset, "utf8") && charset != "utf8mb4" {
		return charset + w.pick("_bin", "_general_ci", "_unicode_ci")
	}
	return element(w, w.collations[charset])
}

// quotable writes the name of a character set or a collation in one of its three forms.
func (w *Workload) quotable(name string) string {
	if name == "binary" && !w.since(0) { // older servers take the bare word for a character set, but not for a collation
		return "'binary'"
	}
	return w.pick(name, name, name, strings.ToUpper(name), "'"+name+"'", "`"+name+"`")
}

func (w *Workload) charsetKeyword() string {
	return w.pick("CHARACTER SET", "CHARACTER SET", "CHARSET", "CHAR SET")
}

// columnCharset draws what may follow the name of a type of text.
func (w *Workload) columnCharset() string {
	charset := w.charset()
	named, collate := " "+w.charsetKeyword()+" "+w.quotable(charset), " COLLATE "+w.quotable(w.collation(charset))
	return w.versioned(w.maybe(55, named, named, named, named+collate, collate, collate, named+" BINARY", " BINARY"+named,
		w.pick(" BINARY", " BINARY", " ASCII", " UNICODE", " BYTE", " ASCII BINARY", " BINARY UNICODE")))
}

func (w *Workload) shortTextType() (string, field) {
	f := field{family: "varchar", length: element(w, []int{0, 1, 5, 10, 10, 20, 20, 63, 64, 85, 86, 128, 255})}
	size := fmt.Sprintf("(%d)", f.length)
	switch n := w.rand.IntN(100); {
	case n < 12:
		return w.pick("NCHAR", "NATIONAL CHAR", "NATIONAL CHARACTER", "NVARCHAR", "NATIONAL VARCHAR", "NCHAR VARCHAR", "NCHAR VARYING",
			"NATIONAL CHAR VARYING", "NATIONAL CHARACTER VARYING") + size + w.maybe(15, " BINARY"), field{family: "char", length: f.length}
	case n < 17:
		return w.pick("CHAR", "CHARACTER") + w.columnCharset(), field{family: "char", length: 1}
	}
	return w.pick("VARCHAR", "VARCHAR", "VARCHAR", "CHAR", "CHAR", "CHARACTER", "CHARACTER VARYING", "CHAR VARYING", "VARCHARACTER") +
		size + w.columnCharset(), f
}

func (w *Workload) longSize() string {
	size := element(w, []int{0, 1, 63, 64, 85, 86, 255, 256, 16383, 16384, 21846, 65535, 65536, 5592406, 16777216})
	if w.server.Is57() && slices.Contains(longPrefixes, size) { // it can crash at a unique key whose prefix is of just that size
		size++
	}
	return fmt.Sprintf("(%d)", size)
}

func (w *Workload) longTextType() (string, field) {
	// Outside strict mode, the server turns a VARCHAR that is too long into a TEXT.
	return w.pick("TINYTEXT", "TEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "TEXT"+w.longSize(), "TEXT"+w.longSize(), "LONG", "LONG VARCHAR",
		"LONG CHAR VARYING", w.pick("VARCHAR(1000)", "VARCHAR(70000)", "VARCHAR(22000)")) + w.columnCharset(), field{family: "text"}
}

func (w *Workload) bytesType() (string, field) {
	if w.chance(50) {
		return w.pick("TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "BLOB"+w.longSize(), "LONG VARBINARY", "VARBINARY(70000)"),
			field{family: "blob"}
	}
	if w.chance(15) {
		return "BINARY", field{family: "binary", length: 1}
	}
	f := field{family: "binary", length: element(w, []int{0, 4, 16, 16, 255})}
	return fmt.Sprintf("%s(%d)", w.pick("BINARY", "VARBINARY"), f.length), f
}

func (w *Workload) labelType() (string, field) {
	name := w.pick("ENUM", "ENUM", "SET")
	n := w.between(1, 5)
	if w.chance(8) { // on each side of a change in the value's size
		n = element(w, []int{8, 9, 17, 25, 33, 64})
		if name == "ENUM" {
			n = w.between(255, 256)
		}
	}
	stems := []string{"a", "B", "new", ""}
	charset := w.columnCharset()
	if w.chance(50) {
		if w.session.connection == "binary" {
			charset = " CHARACTER SET " + w.charsetOfAnyBytes()
		}
		awkward := []string{"é", "Ж", "表", "ｶ", "€", "🐋", "it's", `"`, `\`, "a\nb", "\t", "q%", " a", ")", "`", "*/", "--"}
		stems = append(stems, shuffled(w, awkward)[:2]...)
	}
	labels := make([]string, n)
	for i, number := range w.rand.Perm(n) {
		labels[i] = w.literal(fmt.Sprint(element(w, stems), number, w.maybe(10, " ", "  ", element(w, stems))))
		if w.chance(2) {
			labels[i] = fmt.Sprintf(w.pick("X'%x'", w.keep("0x")+"%x"), fmt.Sprint("hex", number))
		}
	}
	if name == "ENUM" && w.chance(8) {
		labels[w.rand.IntN(n)] = w.literal(w.pick("", "a,b", "NULL"))
	}
	if w.server.Is57() && n < 8 { // it spoils the labels of two columns in a wide character set if they are the same
		labels = slices.Concat(labels, []string{w.literal(w.unique("u"))})
	}
	return name + "(" + strings.Join(labels, ", ") + ")" + charset, field{family: strings.ToLower(name)}
}

// shapes has a value for each spatial type.
var shapes = map[string]string{
	"geometry": "POINT(3 4)", "point": "POINT(1.5 -2)", "linestring": "LINESTRING(0 0,1 2)", "polygon": "POLYGON((0 0,1 0,1 1,0 0))",
	"multipoint": "MULTIPOINT(0 0,3 4)", "multilinestring": "MULTILINESTRING((0 0,1 1))", "multipolygon": "MULTIPOLYGON(((0 0,1 0,1 1,0 0)))",
	"geometrycollection": "GEOMETRYCOLLECTION(POINT(1 2))", "geomcollection": "GEOMETRYCOLLECTION(POINT(1 2))",
}

func (w *Workload) otherType() (string, field) {
	switch n := w.rand.IntN(100); {
	case n < 30:
		return "BIT" + w.maybe(80, fmt.Sprintf("(%d)", w.between(1, 64))), field{family: "bit"}
	case n < 50 && w.dialect.Vectors:
		return "VECTOR" + w.maybe(80, "(3)", "(100)"), field{family: "vector"}
	case n < 65:
		return "JSON", field{family: "json"}
	}
	name := w.pick("point", element(w, slices.Sorted(maps.Keys(shapes))))
	if name == "geomcollection" && !w.since(0) {
		name = "geometrycollection"
	}
	return strings.ToUpper(name) + w.maybe(only(w.since(0), 20), " SRID 0") + w.mariaDB(10, " REF_SYSTEM_ID = 0"), field{family: name}
}

func (w *Workload) mariaDBType() (string, field) {
	if w.chance(50) {
		compressed := w.pick(" COMPRESSED", " COMPRESSED = zlib", " "+w.keep("/*M!100301 COMPRESSED*/"))
		if w.chance(40) {
			return w.pick("BLOB", "TINYBLOB", "VARBINARY(255)") + compressed, field{family: "compressed"}
		}
		return w.pick("TEXT", "MEDIUMTEXT", "VARCHAR(63)", "VARCHAR(255)") + compressed + w.columnCharset(), field{family: "compressed"}
	}
	return w.pick("INET6", "INET4", "UUID", "YEAR(2)", w.keep("mariadb_schema")+".DATE", w.keep("oracle_schema")+".DATE",
		w.keep("maxdb_schema")+".TIMESTAMP"), field{family: "date"}
}

func (w *Workload) oracleType() (string, field) {
	if w.chance(30) {
		return w.pick("CLOB", "BLOB"), field{family: "blob"}
	}
	return w.pick("VARCHAR2(10)", "RAW(10)", "NUMBER", "NUMBER(9)", "NUMBER(9, 2)", "DATE"), field{family: "date"}
}
