//go:build interop

package debezium

import (
	"fmt"
	"strings"
)

// column has a name, a definition and values, which semicolons separate.
type column struct{ name, definition, values string }

const (
	point   = "ST_GeomFromText('POINT(1 -2.5)')"
	zeroDay = "'0000-00-00'"
)

var columns = []column{
	{"tinyint", "TINYINT", "-128;127;0"},
	{"tinyint_unsigned", "TINYINT UNSIGNED", "0;255"},
	{"boolean", "BOOLEAN", "0;1;2;-128"},
	{"smallint", "SMALLINT", "-32768;32767"},
	{"smallint_unsigned", "SMALLINT UNSIGNED", "0;65535"},
	{"mediumint", "MEDIUMINT", "-8388608;8388607"},
	{"mediumint_unsigned", "MEDIUMINT UNSIGNED", "0;16777215"},
	{"int", "INT", "-2147483648;2147483647"},
	{"int_unsigned", "INT UNSIGNED", "0;4294967295"},
	{"int_zerofill", "INT(8) ZEROFILL", "7"},
	{"bigint", "BIGINT", "-9223372036854775808;9223372036854775807;9007199254740993"},
	{"bigint_unsigned", "BIGINT UNSIGNED", "0;9223372036854775807;9223372036854775808;18446744073709551615"},
	{"year", "YEAR", "1901;2155;2026"},
	{"year_zero", "YEAR", "0"},
	{"bit1", "BIT(1)", "0;1"},
	{"bit2", "BIT(2)", "0;2"},
	{"bit9", "BIT(9)", "0;1;256;511"},
	{"bit64", "BIT(64)", "0;258;18446744073709551615;9223372036854775808"},
	{"float", "FLOAT", "0;1;1.1;-0.001;0.0001;1e7;-3.4e38;1.5e-38"},
	{"float_long", "FLOAT", "1.2345678;3.402823466e38;9999999"},
	{"float_scaled", "FLOAT(7,2)", "1.1;-99999.9"},
	{"double", "DOUBLE", "0;-0e0;1.1;0.001;0.00099;9999999;1e7;-1.7976931348623157e308;2.2250738585072014e-308"},
	{"decimal", "DECIMAL(10,2)", "0;19.9;-0.01;99999999.99"},
	{"decimal_whole", "DECIMAL(65,0)", "0;-" + strings.Repeat("9", 65)},
	{"decimal_fine", "DECIMAL(65,30)", "0;1e-30;" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
	{"date", "DATE", "'1000-01-01';'9999-12-31';'1969-12-31';'1582-10-10';'2024-02-29';" + zeroDay + ";'2026-00-01';'2026-01-00'"},
	{"date_early", "DATE", "'0001-01-01';'0069-12-31';'0070-01-01';'0099-12-31';'0100-01-01';'0004-02-29'"},
	{"date_year_zero", "DATE", "'0000-01-01'"},
	{"date_required", "DATE NOT NULL", zeroDay + ";'2026-12-25';'2026-00-01'"},
	{"time", "TIME", "'00:00:00';'23:59:59';'838:59:59';'-838:59:59';'-00:00:01';'-01:02:03'"},
	{"time2", "TIME(2)", "'00:00:00.01';'-00:00:00.01';'-01:02:03.45'"},
	{"time3", "TIME(3)", "'12:00:00.123';'-838:59:58.999'"},
	{"time6", "TIME(6)", "'838:59:58.999999';'-00:00:00.000001';'-12:00:00.5'"},
	{"datetime", "DATETIME", "'1000-01-01';'9999-12-31 23:59:59';'1969-12-31 23:59:59';" + zeroDay + ";'2026-00-01 01:02:03'"},
	{"datetime_early", "DATETIME", "'0001-01-01 01:02:03';'0070-01-01';'0100-01-01';'0101-01-01'"},
	{"datetime_year_zero", "DATETIME", "'0000-01-01'"},
	{"datetime3", "DATETIME(3)", "'1969-12-31 23:59:59.999';'2026-12-25 16:56:49.12'"},
	{"datetime4", "DATETIME(4)", "'1969-12-31 23:59:59.9999';'2026-12-25 16:56:49.12'"},
	{"datetime6", "DATETIME(6)", "'1000-01-01 00:00:00.000001';'9999-12-31 23:59:59.999999';" + zeroDay},
	{"datetime_required", "DATETIME NOT NULL", zeroDay + ";'2026-12-25'"},
	{"timestamp", "TIMESTAMP NULL", "'1970-01-01 00:00:01';'2038-01-19 03:14:07'"},
	{"timestamp3", "TIMESTAMP(3) NULL", "'2026-12-25 16:56:00';'2026-12-25 16:56:49.12'"},
	{"timestamp6", "TIMESTAMP(6) NULL", "'2038-01-19 03:14:07.999999';'2026-12-25 16:56:49.1';'2026-12-25'"},
	{"timestamp_zero", "TIMESTAMP NULL", zeroDay},
	{"timestamp_required", "TIMESTAMP(3) NOT NULL", zeroDay + ";'2026-12-25'"},
	{"char", "CHAR(255)", "'';'a  ';REPEAT('表', 255)"},
	{"varchar", "VARCHAR(300)", `'';'a  ';'订单 😀';'"\\/<\n\t\0'`},
	{"latin1", "VARCHAR(9) CHARSET latin1", "'é€ÿ'"},
	{"gbk", "VARCHAR(9) CHARSET gbk", "'订单'"},
	{"utf16", "VARCHAR(9) CHARSET utf16", "'订😀'"},
	{"tinytext", "TINYTEXT", "'';REPEAT('x', 255)"},
	{"text", "TEXT", "'';REPEAT('x', 65535)"},
	{"mediumtext", "MEDIUMTEXT", "'é'"},
	{"longtext", "LONGTEXT", "'é'"},
	{"binary", "BINARY(4)", "'';x'01';x'ff00ff00';x'ffffffff'"},
	{"varbinary", "VARBINARY(4)", "'';x'00';x'fffe0000'"},
	{"tinyblob", "TINYBLOB", "'';REPEAT(x'ff', 255)"},
	{"blob", "BLOB", "x'00ff'"},
	{"mediumblob", "MEDIUMBLOB", "x'00ff'"},
	{"longblob", "LONGBLOB", "x'00ff'"},
	{"enum", "ENUM('a', '订单', 'b c')", "1;2;3;'none of them'"},
	{"enum_odd", "ENUM('a,b', 'it''s')", "1;2"},
	{"set", "SET('a', '订单', 'c')", "0;1;6;7"},
	{"json", "JSON", `'null';'true';'"订\\n\\""';'[]';'{}';'18446744073709551615';'-9223372036854775808';'1.5'`},
	{"json_nested", "JSON", `'{"b": [1, null, {"c": "d e"}], "aa": 2.0}'`},
	{"json_odd", "JSON", `'1e100';'0.00001';JSON_ARRAY(1.50);JSON_ARRAY(DATE '2026-12-25');` +
		`JSON_ARRAY(TIMESTAMP '2026-12-25 01:02:03');JSON_ARRAY(x'ff');JSON_ARRAY(TIME '01:02:03')`},
	{"geometry", "GEOMETRY", point + ";ST_GeomFromText('LINESTRING(0 0, 1 1)', 4326)"},
	{"point", "POINT", point + ";ST_GeomFromText('POINT(10 20)', 4326);POINT(1e100, 0)"},
	{"linestring", "LINESTRING", "ST_GeomFromText('LINESTRING(0 0, 1 1)')"},
	{"polygon", "POLYGON", "ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))')"},
	{"multipoint", "MULTIPOINT", "ST_GeomFromText('MULTIPOINT(0 0, 1 1)')"},
	{"multilinestring", "MULTILINESTRING", "ST_GeomFromText('MULTILINESTRING((0 0, 1 1))')"},
	{"multipolygon", "MULTIPOLYGON", "ST_GeomFromText('MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))')"},
	{"collection", "GEOMETRYCOLLECTION", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))');ST_GeomFromText('GEOMETRYCOLLECTION EMPTY')"},
	{"null_with_default", "INT DEFAULT 5", "NULL"},
	{"zero_with_default", "DATE NOT NULL DEFAULT '2026-12-25'", zeroDay},
}

// rowCount is one more than the most values of a column, so that each gets a NULL if it may.
const rowCount = 10

// vector needs MySQL 9.
var vector = column{"vector", "VECTOR(3)", "TO_VECTOR('[1, -0.001, 3.4e38]');TO_VECTOR('[0, 1.2345678, 1e-10]')"}

func createTable(columns []column, name string) string {
	definitions := []string{"id INT PRIMARY KEY"}
	for _, c := range columns {
		definitions = append(definitions, fmt.Sprintf("`%s` %s", c.name, c.definition))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) CHARSET utf8mb4", name, strings.Join(definitions, ", "))
}

// fillTable inserts rowCount rows, with ids from first on.
func fillTable(columns []column, name string, first int) string {
	rows := make([]string, rowCount)
	for i := range rows {
		values := []string{fmt.Sprint(first + i)}
		for _, c := range columns {
			switch list := strings.Split(c.values, ";"); {
			case i < len(list) || strings.Contains(c.definition, "NOT NULL"):
				values = append(values, list[i%len(list)])
			default:
				values = append(values, "NULL")
			}
		}
		rows[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return "INSERT INTO " + name + " VALUES " + strings.Join(rows, ", ")
}
