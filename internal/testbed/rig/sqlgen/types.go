package sqlgen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

// Type is a column type with a source of SQL expressions for its values. Some of
// those lie outside the type, and the server cuts them to its limits.
type Type struct {
	SQL   string
	Value *rapid.Generator[string]
	// Indexable types can be in a primary key.
	Indexable bool
}

// kinds has one function for each family of types that the server has.
func (d Dialect) kinds() []func(*rapid.T) Type {
	kinds := []func(*rapid.T) Type{
		integer, d.shortText, year, bit, decimal, float, date, timeOfDay, dateTime, timestamp,
		d.longText, shortBytes, longBytes, d.enum, d.set, d.json, spatial, integer,
	}
	if d.Vectors {
		kinds = append(kinds, vector)
	}
	if d.MariaDB {
		kinds = append(kinds, d.mariaDBType)
	}
	return kinds
}

// pick draws one of options.
func pick[T any](t *rapid.T, options ...T) T { return rapid.SampledFrom(options).Draw(t, "choice") }

func between(t *rapid.T, low, high int) int { return rapid.IntRange(low, high).Draw(t, "number") }

// orLimits draws from usual, or one of limits.
func orLimits(usual func(*rapid.T) string, limits ...string) *rapid.Generator[string] {
	return rapid.OneOf(rapid.Custom(usual), rapid.SampledFrom(limits))
}

func integer(t *rapid.T) Type {
	size := between(t, 0, 4)
	bits := []int{8, 16, 24, 32, 64}[size]
	name := []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"}[size] + pick(t, "", " UNSIGNED", " ZEROFILL")
	return Type{name, orLimits(func(t *rapid.T) string {
		n := rapid.Uint64().Draw(t, "bits") << (64 - bits)
		return pick(t, fmt.Sprint(n>>(64-bits)), fmt.Sprint(int64(n)>>(64-bits)))
	}, "18446744073709551615", "-9223372036854775808", "-1", fmt.Sprint(uint64(1)<<(bits-1))), true}
}

func year(*rapid.T) Type {
	return Type{"YEAR", orLimits(func(t *rapid.T) string { return strconv.Itoa(between(t, 1901, 2155)) }, "0", "1901", "2155"), true}
}

func bit(t *rapid.T) Type {
	bits := pick(t, 64, between(t, 1, 63))
	return Type{fmt.Sprintf("BIT(%d)", bits), orLimits(func(t *rapid.T) string {
		return fmt.Sprint(rapid.Uint64Max(math.MaxUint64>>(64-bits)).Draw(t, "bits"))
	}, fmt.Sprint(uint64(math.MaxUint64)>>(64-bits)), fmt.Sprint(uint64(1)<<(bits-1))), false}
}

func decimal(t *rapid.T) Type {
	precision := pick(t, between(t, 1, 65), 65, 18)
	scale := between(t, 0, min(precision, 30))
	pattern := fmt.Sprintf(`'-?0[0-9]{0,%d}\.[0-9]{%d}'`, precision-scale, scale)
	return Type{fmt.Sprintf("DECIMAL(%d,%d)", precision, scale),
		orLimits(matching(pattern), "'1e70'", "'-1e70'", "0", fmt.Sprintf("'-1e-%d'", scale)), true}
}

func matching(pattern string) func(*rapid.T) string {
	g := rapid.StringMatching(pattern)
	return func(t *rapid.T) string { return g.Draw(t, "text") }
}

func double(t *rapid.T) string {
	f := rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "double")
	return strconv.FormatFloat(f, 'e', -1, 64)
}

func float(t *rapid.T) Type {
	values := orLimits(double, "0.1", "1.7976931348623157e308", "-3.402823466e38", "5e-324", "1.4e-45", "16777217")
	return Type{pick(t, "FLOAT", "DOUBLE"), values, false}
}

// Days and months may be zero, and any month has 31 days.
const (
	datePattern  = `[0-9]{4}-(0[0-9]|1[0-2])-([0-2][0-9]|3[01])`
	clockPattern = `:[0-5][0-9]:[0-5][0-9]\.[0-9]{6}`
)

func date(*rapid.T) Type {
	return Type{"DATE", orLimits(matching("'"+datePattern+"'"), "'0000-00-00'", "'9999-12-31'", "'2023-02-31'"), true}
}

func fractional(t *rapid.T, name string) string { return fmt.Sprintf("%s(%d)", name, between(t, 0, 6)) }

func timeOfDay(t *rapid.T) Type {
	values := orLimits(matching(`'-?[0-7]?[0-9]{2}`+clockPattern+"'"), "'-838:59:59'", "'838:59:59'", "'-00:00:00.5'", "'00:00:00'")
	return Type{fractional(t, "TIME"), values, true}
}

func dateTime(t *rapid.T) Type {
	values := orLimits(matching("'"+datePattern+" ([01][0-9]|2[0-3])"+clockPattern+"'"), "'0000-00-00'", "'9999-12-31 23:59:59.499999'")
	return Type{fractional(t, "DATETIME"), values, true}
}

func timestamp(t *rapid.T) Type {
	return Type{fractional(t, "TIMESTAMP"), orLimits(func(t *rapid.T) string {
		return fmt.Sprintf("FROM_UNIXTIME(%d.%06d)", between(t, 1, math.MaxInt32-1), between(t, 0, 999999))
	}, "'0000-00-00'", "FROM_UNIXTIME(1)", "FROM_UNIXTIME(2147483647)"), false}
}

// text is in hexadecimal, which reads the same in every SQL mode.
func text(t *rapid.T) string {
	letters := rapid.OneOf(rapid.RuneFrom([]rune("a \"\\'\x00\n<é€ßЖΩשก中表ｶ한\u2028🐋")), rapid.Rune())
	return fmt.Sprintf("_utf8mb4 X'%x'", rapid.StringOfN(letters, 0, 12, -1).Draw(t, "text"))
}

func raw(t *rapid.T) string {
	return fmt.Sprintf("X'%x%s'", rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "bytes"), pick(t, "", "00", "20"))
}

// repeated makes some values long enough for each size of length prefix.
func repeated(short func(*rapid.T) string, most int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return fmt.Sprintf("REPEAT(%s, %d)", short(t), pick(t, 1, 1, 2, 40, most)) })
}

func (d Dialect) charset(t *rapid.T) string {
	// A drawn index would favour the first few.
	n := rapid.Uint32().Draw(t, "charset") * 2654435761
	return " CHARACTER SET " + d.Charsets[int(n>>8)%len(d.Charsets)]
}

func (d Dialect) shortText(t *rapid.T) Type {
	n := pick(t, 20, 255, 63, 64, 1, 0)
	return Type{fmt.Sprintf("%s(%d)%s", pick(t, "VARCHAR", "CHAR"), n, d.charset(t)), repeated(text, 300), n > 0 && n < 255}
}

func (d Dialect) longText(t *rapid.T) Type {
	return Type{pick(t, "TEXT", "TINYTEXT", "MEDIUMTEXT", "LONGTEXT", "VARCHAR(700)") + d.charset(t), repeated(text, 7000), false}
}

func shortBytes(t *rapid.T) Type {
	n := pick(t, 16, 255, 1, 0)
	return Type{fmt.Sprintf("%s(%d)", pick(t, "BINARY", "VARBINARY"), n), repeated(raw, 300), n > 0}
}

func longBytes(t *rapid.T) Type {
	return Type{pick(t, "BLOB", "TINYBLOB", "MEDIUMBLOB", "LONGBLOB", "VARBINARY(900)"), repeated(raw, 7000), false}
}

func (d Dialect) labels(t *rapid.T, n int) string {
	list := make([]string, n)
	stems := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "", "é", "''", `"`, "Ж ", "表"}), 1, 3).Draw(t, "labels")
	for i := range list {
		list[i] = fmt.Sprintf("'%s%d'", stems[i%len(stems)], n-i)
	}
	if d.MySQL57 {
		d.Charsets = slices.DeleteFunc(slices.Clone(d.Charsets), func(name string) bool {
			return name == "ucs2" || name == "utf32" || strings.HasPrefix(name, "utf16")
		})
	}
	return "(" + strings.Join(list, ",") + ")" + d.charset(t)
}

func (d Dialect) enum(t *rapid.T) Type {
	n := pick(t, 3, 255, 256, 1)
	return Type{"ENUM" + d.labels(t, n), rapid.Map(rapid.IntRange(0, n), strconv.Itoa), true}
}

func (d Dialect) set(t *rapid.T) Type {
	n := pick(t, between(t, 1, 63), 64)
	most := uint64(math.MaxUint64) >> (64 - n)
	members := func(t *rapid.T) string { return fmt.Sprint(rapid.Uint64Max(most).Draw(t, "members")) }
	return Type{"SET" + d.labels(t, n), orLimits(members, fmt.Sprint(most)), false}
}

func (d Dialect) json(*rapid.T) Type {
	limits := []string{"'null'", "'[]'", `'""'`, "'1.0'"}
	if d.MySQL57 {
		limits = limits[:3]
	}
	return Type{"JSON", orLimits(func(t *rapid.T) string {
		// With padding, a patch is shorter than the document, so the server logs the patch.
		return fmt.Sprintf("JSON_OBJECT('a', %s, 'list', JSON_ARRAY(1, %s), 'pad', REPEAT('p', %d))",
			d.jsonValue(t, 2), d.jsonValue(t, 1), pick(t, 200, 200, 70000))
	}, limits...), false}
}

func (d Dialect) jsonValue(t *rapid.T, depth int) string {
	switch kind := between(t, 0, 3+2*min(depth, 1)); kind {
	case 0:
		return pick(t, "1", "NULL", "TRUE", "-32769", "18446744073709551615",
			"-9223372036854775808", "19.90", "DATE '2024-02-29'", "TIME '-30:00:00.5'")
	case 1:
		return text(t)
	case 2:
		if d.MySQL57 {
			return pick(t, "0.1e0", "-1.5e-300", "1e300")
		}
		return double(t)
	case 3:
		return fmt.Sprint(rapid.Int64().Draw(t, "integer"))
	case 4:
		return fmt.Sprintf("JSON_ARRAY(%s, %s)", d.jsonValue(t, depth-1), d.jsonValue(t, depth-1))
	}
	return fmt.Sprintf("JSON_OBJECT(%s, %s)", text(t), d.jsonValue(t, depth-1))
}

func spatial(t *rapid.T) Type {
	shapes := []string{
		"POINT(1.5 -2)", "LINESTRING(0 0,1 2)", "POLYGON((0 0,1 0,1 1,0 0))", "MULTIPOINT(0 0,3 4)", "MULTILINESTRING((0 0,1 1))",
		"MULTIPOLYGON(((0 0,1 0,1 1,0 0)))", "GEOMETRYCOLLECTION(POINT(1 2))",
	}
	name := "GEOMETRY"
	if pick(t, true, false) {
		shapes = []string{pick(t, shapes...)}
		name, _, _ = strings.Cut(shapes[0], "(")
	}
	return Type{name, rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("ST_GeomFromText('%s', %d)", pick(t, shapes...), pick(t, 0, 4326, 3857))
	}), false}
}

func vector(*rapid.T) Type {
	usual := matching(`STRING_TO_VECTOR\('\[-?[1-9]\.[0-9]{1,8}(,[1-9]e-?[12]?[0-9]){0,2}\]'\)`)
	return Type{"VECTOR(3)", orLimits(usual, "STRING_TO_VECTOR('[3.4028234e38,0]')"), false}
}

func (d Dialect) mariaDBType(t *rapid.T) Type {
	types := []Type{
		{"TEXT COMPRESSED" + d.charset(t), repeated(text, 7000), false},
		{"VARBINARY(900) COMPRESSED", repeated(raw, 300), false},
		{"INET6", orLimits(matching(`'[0-9a-f]{4}::[0-9a-f]{0,4}'`), "'::'"), true},
	}
	if d.UUIDs {
		types = append(types, Type{"UUID", orLimits(matching(`'[0-9a-f]{12}[14][0-9a-f]{3}[89ab][0-9a-f]{13}00'`), "REPEAT('0', 32)"), true})
	}
	return pick(t, types...)
}
