package definitions

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
)

func TestMessagesQuoteNoStrings(t *testing.T) {
	const ansiQuotes, noBackslashEscapes = 1 << 2, 1 << 20
	for _, c := range []struct {
		mode      uint64
		sql, want string
	}{
		{0, "CREATE TABLE d.t (\n  e ENUM('it''s', \"b\")\n)", "CREATE TABLE d.t(e ENUM('…', '…'))"},
		{0, "ALTER TABLE t /* don't */ CONNECTION 'secret' -- secret", "ALTER TABLE t CONNECTION '…'"},
		{0, "ALTER TABLE `o'brien` /*!50100 PASSWORD 'secret' */", "ALTER TABLE `o'brien` PASSWORD '…'"},
		{0, "ALTER TABLE t ADD b BINARY DEFAULT 0x73", "ALTER TABLE t ADD b BINARY DEFAULT '…'"},
		{ansiQuotes, `ALTER TABLE "o'brien" PASSWORD 'secret'`, "ALTER TABLE `o'brien` PASSWORD '…'"},
		{noBackslashEscapes, `ALTER TABLE t COMMENT '\' PASSWORD 'secret'`, "ALTER TABLE t COMMENT '…' PASSWORD '…'"},
		{0, strings.Repeat("abc ", longestText), strings.Repeat("abc ", longestText/4) + "…"},
	} {
		if got := newLoggedStatement(gtid.GTID{}, c.sql, schema.Session{SQLMode: c.mode}).text; got != c.want {
			t.Errorf("%s is quoted as %s, want %s", c.sql, got, c.want)
		}
	}
}
