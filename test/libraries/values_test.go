//go:build interop

package libraries

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/test/libraries/wire"
)

// column has a component of its name in the record Values.Columns, whose value Java prints as want.
type column struct{ name, sqlType, literal, want string }

func everyType() []column {
	const (
		uuid   = "123e4567-e89b-12d3-a456-426614174000"
		widest = "-99999999999999999999999999999999999.000000000000000000000000000001"
	)
	return []column{
		{"id", "BIGINT PRIMARY KEY", "9007199254740993", "9007199254740993"},
		{"flag", "BOOLEAN", "TRUE", "true"},
		{"tiny", "TINYINT", "-128", "-128"},
		{"tiny_unsigned", "TINYINT UNSIGNED", "255", "255"},
		{"small", "SMALLINT", "-32768", "-32768"},
		{"medium", "MEDIUMINT", "-8388608", "-8388608"},
		{"plain_int", "INT", "-2147483648", "-2147483648"},
		{"int_unsigned", "INT UNSIGNED", "4294967295", "4294967295"},
		{"big", "BIGINT", "-9223372036854775808", "-9223372036854775808"},
		{"big_unsigned", "BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"},
		{"one_bit", "BIT(1)", "1", "true"},
		{"all_bits", "BIT(64)", "0xFFFFFFFFFFFFFFFE", "18446744073709551614"},
		{"price", "DECIMAL(10, 2)", "19.9", "19.90"},
		{"widest", "DECIMAL(65, 30)", widest, widest},
		{"single_float", "FLOAT", "0.1", "0.1"},
		{"double_float", "DOUBLE", "1.7976931348623157e308", "1.7976931348623157E308"},
		{"born", "YEAR", "2155", "2155"},
		{"on_day", "DATE", "'1000-01-01'", "1000-01-01"},
		{"zero_day", "DATE", "'0000-00-00'", "0000-00-00"},
		{"time_of_day", "TIME(6)", "'23:59:59.999999'", "23:59:59.999999"},
		{"span", "TIME(3)", "'-837:59:58.5'", "PT-837H-59M-58.5S"},
		{"placed", "DATETIME(6)", "'9999-12-31 23:59:59.999999'", "9999-12-31T23:59:59.999999"},
		// The session's zone is +05:00 and the JVM's +08:00. A DATETIME is in the consumer's, which is UTC.
		{"placed_instant", "DATETIME", "'2026-12-25 16:56:49'", "2026-12-25T16:56:49Z"},
		{"stamp", "TIMESTAMP(3) NULL", "'2026-12-25 16:56:49.12'", "2026-12-25T11:56:49.120Z"},
		{"stamp_offset", "TIMESTAMP NULL", "'2026-12-25 16:56:49'", "2026-12-25T11:56:49Z"},
		{"fixed_text", "CHAR(8)", "'ab'", "ab"},
		{"latin", "VARCHAR(8) CHARSET latin1", "'é€'", "é€"},
		{"gbk", "VARCHAR(8) CHARSET gbk", "'订单'", "订单"},
		{"story", "TEXT CHARSET utf8mb4", `'` + chinese + `\n"\\\0'`, chinese + "\n\"\\\x00"},
		{"text_uuid", "CHAR(36)", "'" + uuid + "'", uuid},
		{"fixed_bytes", "BINARY(4)", "0xFF01", "ff010000"},
		{"some_bytes", "VARBINARY(4)", "''", ""},
		{"picture", "BLOB", "0x00FBFF", "00fbff"},
		{"binary_uuid", "BINARY(16)", "0x" + strings.ReplaceAll(uuid, "-", ""), uuid},
		{"state", "ENUM('new', 'in progress')", "'in progress'", "IN_PROGRESS"},
		{"label", "ENUM('新', '旧') CHARSET utf8mb4", "2", "旧"},
		{"colours", "SET('red', 'green', 'blue')", "'blue,red'", "[RED, BLUE]"},
		{"no_labels", "SET('a')", "''", "[]"},
		{"details", "JSON", `'{"sku_number": 9007199254740993, "weight": 0.1, "tags": ["a", "b"]}'`,
			"Details[skuNumber=9007199254740993, weight=0.1, tags=[a, b]]"},
		{"document", "JSON", `'[18446744073709551615, null, {"a": true}]'`, `[18446744073709551615,null,{"a":true}]`},
		{"place", "POINT", "ST_GeomFromText('POINT(1 2)')", "0 0101000000000000000000f03f0000000000000040"},
		{"null_number", "BIGINT", "NULL", "null"},
		{"null_time", "DATETIME", "NULL", "Optional.empty"},
	}
}

func TestEveryTypeOfColumnFitsAJavaRecord(t *testing.T) {
	t.Parallel()
	var definitions, literals []string
	for _, c := range everyType() {
		definitions = append(definitions, c.name+" "+c.sqlType)
		literals = append(literals, c.literal)
	}
	insert := []string{
		"SET sql_mode = '', time_zone = '+05:00'", "DELETE FROM every", "INSERT every VALUES (" + strings.Join(literals, ", ") + ")",
	}
	for _, quoted := range []string{"false", "true"} {
		t.Run("bigint_as_string "+quoted, func(t *testing.T) {
			t.Parallel()
			f := prepare(t)
			f.exec(t, "CREATE TABLE every ("+strings.Join(definitions, ", ")+")")
			f.exec(t, insert...)
			f.Settings["source.start"], f.Settings["nats.bigint_as_string"] = "snapshot", quoted
			f.publish(t)
			f.awaitSnapshot(t)
			f.exec(t, insert...)
			f.config.MaxAttempts = 1
			f.start(t, java, f.on(wire.Values, "every"))
			for _, c := range f.accept(t, "values: read", "values: insert") {
				got := map[string]string{}
				for component, value := range c.Rows[0] {
					got[strings.ToLower(component)] = fmt.Sprint(value)
				}
				for _, col := range everyType() {
					if text, found := got[strings.ReplaceAll(col.name, "_", "")]; !found || text != col.want {
						t.Errorf("in the %s, %s %s is %q, want %q", c.Text, col.name, col.sqlType, text, col.want)
					}
				}
			}
		})
	}
}
