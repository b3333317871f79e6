package sqlgen

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// session is the state of the connection that runs DDL, as far as it changes what a statement means.
type session struct {
	db, mode, charset string
	// connection is the character set that literals are converted to. It is empty for the client's.
	connection string
	// wanted is the character set to write statements in, if it has their characters.
	wanted string
	// variables is the last SET of other variables.
	variables string
	// generatesKeys is set if MySQL adds a primary key to a new table that has none.
	generatesKeys bool
}

func (s session) String() string {
	return fmt.Sprintf("%s; USE %s; SET sql_mode = '%s'; %s", s.setNames(), Quote(s.db), s.mode, s.variables)
}

func (s session) setNames() string {
	return "SET NAMES " + s.charset + ", character_set_connection = " + cmp.Or(s.connection, s.charset)
}

func (s session) has(modes ...string) bool {
	return slices.ContainsFunc(strings.Split(s.mode, ","), func(mode string) bool { return slices.Contains(modes, mode) })
}

func (s session) ansiQuotes() bool {
	return s.has("ANSI_QUOTES", "ANSI", "ORACLE", "MAXDB", "POSTGRESQL")
}

// hidesOptions reports whether the server leaves the character set out of a CREATE TABLE that it writes for the binlog.
// It writes one for CREATE TABLE … SELECT, and when it adds a primary key.
func (s session) hidesOptions() bool {
	return s.has("ANSI", "ORACLE", "MAXDB", "POSTGRESQL", "NO_TABLE_OPTIONS")
}

func (w *Workload) changeSession() {
	modes := []string{
		w.maybe(20, "ANSI_QUOTES", "ANSI"), w.maybe(20, "NO_BACKSLASH_ESCAPES"), w.maybe(15, "REAL_AS_FLOAT"),
		w.maybe(20, "STRICT_TRANS_TABLES", "STRICT_ALL_TABLES"), w.maybe(10, "PIPES_AS_CONCAT", "IGNORE_SPACE", "PAD_CHAR_TO_FULL_LENGTH"),
		w.mariaDB(10, "ORACLE"), w.maybe(only(!w.since(0), 8), "MAXDB", "POSTGRESQL", "NO_TABLE_OPTIONS", "NO_FIELD_OPTIONS"),
	}
	w.session.mode = strings.Join(slices.DeleteFunc(modes, func(mode string) bool { return mode == "" }), ",")
	w.session.wanted = w.maybe(40, "latin1", "gbk", "sjis", "big5", "cp1251", "utf8", "cp932", "euckr", "gb2312")
	w.session.connection = w.maybe(10, "utf8mb4", "latin1", "gbk", "binary")
	w.session.db = element(w, w.databases)
	w.session.variables = "SET character_set_server = " + w.charset() + ", explicit_defaults_for_timestamp = " + w.pick("ON", "OFF")
	if w.since(30) {
		w.session.generatesKeys = w.chance(12) && !w.session.hidesOptions()
		w.session.variables += ", sql_generate_invisible_primary_key = " + fmt.Sprint(w.session.generatesKeys)
	}
	if w.dialect.MariaDB {
		w.session.variables += ", system_versioning_alter_history = KEEP"
	}
	w.session.charset = "utf8mb4"
	w.must(w.ddl, "SET NAMES utf8mb4") // the server converts all statements of one request alike
	w.must(w.ddl, w.session.String())
}

// encode returns a statement in the session's character set, or in UTF-8 if that lacks one of its characters.
func (w *Workload) encode(text string) (encoded, charset string) {
	// The server would write a backslash with sjis's second code for it, which binlogd cannot tell from the first once it is decoded.
	if w.session.wanted == "" || w.session.wanted == "sjis" && strings.Contains(text, `\`) {
		return text, "utf8mb4"
	}
	converted := fmt.Sprintf("CONVERT(_utf8mb4 X'%x' USING %s)", text, w.session.wanted)
	both := w.server.Rows(w.t, "SELECT CAST("+converted+" AS BINARY) AS there, CONVERT("+converted+" USING utf8mb4) AS back")[0]
	if both["back"] != text {
		return text, "utf8mb4"
	}
	return both["there"], w.session.wanted
}

var placeholder = regexp.MustCompile("\x01[0-9]+\x02")

// keep returns a stand-in for text, which spell puts back as it is.
func (w *Workload) keep(text string) string {
	w.verbatim = append(w.verbatim, w.restore(text))
	return fmt.Sprintf("\x01%d\x02", len(w.verbatim)-1)
}

func (w *Workload) restore(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(p string) string {
		i, _ := strconv.Atoi(p[1 : len(p)-1])
		return w.verbatim[i]
	})
}

// spell varies what means nothing in a statement: the case of its words, its spacing and its comments.
func (w *Workload) spell(statement string) string {
	if w.chance(25) {
		statement = strings.ToLower(statement)
	}
	if w.chance(15) {
		statement = strings.NewReplacer(", ", ",", " (", "(", " = ", "=").Replace(statement)
	}
	if w.chance(25) {
		words := strings.Split(statement, " ")
		for i := range words {
			words[i] += w.maybe(12, "\n", "\t", "\r\n", " /* , DROP x ' */", "/**/", " -- ADD y INT, \"\n", " # ` (\n",
				" /*!99999 UNSIGNED, DROP z */", " /*M!999999 NOT NULL */")
		}
		statement = w.maybe(30, "/* ApplicationName=a 'tool' */ ", "\n  ", "-- migration 7\n") + strings.Join(words, " ")
	}
	return w.restore(statement)
}

// versioned sometimes puts part of a statement in a comment that the server runs.
func (w *Workload) versioned(text string) string {
	if strings.TrimSpace(text) == "" || !w.chance(6) || strings.Contains(w.restore(text), "*/") {
		return text
	}
	opening := w.pick("/*!", "/*!40101", "/*!50100", "/*!32312")
	if w.dialect.MariaDB && w.chance(40) {
		opening = w.pick("/*M!", "/*M!100100")
	}
	return " " + w.keep(opening+" "+text+" */")
}

// bare matches the names of the workload that need no quotes. Some are keywords that are not reserved.
var bare = regexp.MustCompile(`^(?i:[a-z_]+[0-9]+[a-z_]*|[0-9]+_[a-z]+|a\$b|é|表|ж|` +
	`first|after|comment|date|text|charset|serial|enum|engine)$`)

func (w *Workload) name(name string) string {
	switch {
	case bare.MatchString(name) && w.chance(60):
		return w.keep(name)
	case w.session.ansiQuotes() && w.chance(70):
		return w.keep(`"` + strings.ReplaceAll(name, `"`, `""`) + `"`)
	}
	return w.keep(Quote(name))
}

// reference names a column or an index that exists, in any case.
func (w *Workload) reference(name string) string {
	if w.chance(10) {
		name = strings.ToUpper(name)
	}
	return w.name(name)
}

func (w *Workload) tableName(table event.Table) string {
	if table.DB == w.session.db && w.chance(70) {
		return w.name(table.Table)
	}
	return w.name(table.DB) + w.pick(".", ".", ".", ".", w.keep(" . ")) + w.name(table.Table)
}

func (w *Workload) literal(text string) string {
	quote := "'"
	if !w.session.ansiQuotes() && w.chance(15) {
		quote = `"`
	}
	escapes := []string{quote, quote + quote}
	if !w.session.has("NO_BACKSLASH_ESCAPES") {
		escapes = []string{quote, w.pick(quote, `\`) + quote, `\`, `\\`, "\n", w.pick("\n", `\n`), "\t", `\t`, "%", w.pick("%", `\%`), "q", `\q`}
	}
	return w.keep(quote + strings.NewReplacer(escapes...).Replace(text) + quote)
}

// remark is a string that looks like part of a statement.
func (w *Workload) remark() string {
	return w.literal(w.pick("plain", "it's, DROP c1", `ends in \`, "CHARACTER SET latin2", "*/ ) (", `"; --`, "表", "é", "UNSIGNED NOT NULL"))
}
