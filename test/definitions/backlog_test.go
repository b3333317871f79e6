package definitions

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestBacklogOfTablesThatHaveChangedSince(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE altered "+columns, "CREATE TABLE renamed "+columns, "CREATE TABLE dropped "+columns).start(t)
	f.whileDown(t,
		"INSERT INTO altered "+values, "DELETE FROM altered",
		// The table map stays as it was.
		"ALTER TABLE altered CHANGE id n TINYINT, MODIFY kind ENUM('b', 'a'), MODIFY word VARCHAR(8) CHARACTER SET latin1",
		"INSERT INTO altered VALUES (-56, 'a', 'äà')",
		"ALTER TABLE altered DROP kind, ADD extra SET('x', 'y') FIRST",
		"INSERT INTO altered VALUES ('x,y', 1, 'é')",
		"ALTER TABLE altered DROP word",

		"INSERT INTO renamed "+values,
		"CREATE TABLE fresh (a TINYINT PRIMARY KEY, b ENUM('x', 'y'), c VARCHAR(8))",
		"RENAME TABLE renamed TO old, fresh TO renamed",
		"INSERT INTO renamed VALUES (-56, 'y', 'нет')", "INSERT INTO old VALUES (201, 'a', '')",
		"RENAME TABLE old TO older",

		"INSERT INTO dropped "+values,
		"DROP DATABASE "+f.Name, "CREATE DATABASE "+f.Name+" CHARACTER SET greek", "USE "+f.Name,
		"CREATE TABLE dropped "+columns, "INSERT INTO dropped VALUES (1, 'a', 'ναι')", "DROP TABLE dropped")
	f.expect(t,
		"altered "+image, `altered {"n":-56,"kind":"a","word":"äà"}`, `altered {"extra":["x","y"],"n":1,"word":"é"}`,
		"renamed "+image, `renamed {"a":-56,"b":"y","c":"нет"}`, `old {"id":201,"kind":"a","word":""}`,
		"dropped "+image, `dropped {"id":1,"kind":"a","word":"ναι"}`)
}

func TestTableRenamedIntoTheSelection(t *testing.T) {
	t.Parallel()
	outside := uniqueName("outside")
	f := newFixture(t, mysql, "CREATE DATABASE "+outside+" CHARACTER SET greek", "CREATE TABLE "+outside+".t "+columns,
		"CREATE TABLE excluded "+columns)
	f.Settings["tables.exclude"] = f.Name + ".excluded"
	f.start(t).whileDown(t,
		"ALTER TABLE "+outside+".t DROP kind", "INSERT INTO "+outside+".t VALUES (1, 'όχι')",
		"RENAME TABLE "+outside+".t TO t", "INSERT INTO t VALUES (200, 'ναι')",
		"ALTER TABLE excluded RENAME included", "INSERT INTO included "+values,
		"DROP TABLE t, included")
	f.expect(t, `t {"id":200,"word":"ναι"}`, "included "+image)
}

func TestOddStatementsStopNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns)
	f.Settings["tables.exclude"] = f.Name + ".excluded"
	future := newFuture(t, f)
	user := uniqueName("user")
	f.start(t).whileDown(t,
		"CREATE PROCEDURE p() BEGIN ALTER TABLE t DROP kind; DROP TABLE t; END",
		"CREATE FUNCTION f() RETURNS TEXT DETERMINISTIC RETURN 'ALTER TABLE t DROP kind'",
		"CREATE TRIGGER before_t BEFORE INSERT ON t FOR EACH ROW SET @n = NEW.id",
		"CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO RENAME TABLE t TO gone",
		"CREATE VIEW v AS SELECT kind FROM t", "RENAME TABLE v TO w", "DROP VIEW w",
		"CREATE USER "+user, "GRANT ALTER, DROP ON TABLE t TO "+user, "DROP USER "+user,
		"ANALYZE TABLE t", "OPTIMIZE TABLE t", "FLUSH TABLES t", "/*!40000 ALTER TABLE t DISABLE KEYS */",
		"ALTER TABLE t COMMENT 'DROP kind' /*!99999 , DROP word */ -- , DROP id",
		"CREATE TEMPORARY TABLE t (other INT)", "ALTER TABLE t ADD another INT", "DROP TABLE t",
		"CREATE TABLE excluded (n "+futureType+")", "INSERT INTO excluded VALUES (1)", "DROP TABLE excluded",
		"CREATE TABLE without_rows (n "+futureType+")", "DROP TABLE without_rows",
		"INSERT INTO t "+values, "DROP TABLE t")
	f.expect(t, "t "+image)
	if future.changed.Load() == 0 {
		t.Error("binlogd has met no syntax of a later version")
	}
}

func TestLowerCaseTableNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t, serverWithoutMetadata(t, "--lower-case-table-names=1"), "CREATE TABLE Items "+columns).start(t)
	f.whileDown(t,
		"INSERT INTO ITEMS "+values, "ALTER TABLE iTems CHANGE KIND Sort ENUM('b', 'a')", "INSERT INTO items VALUES (201, 'a', '')",
		"CREATE DATABASE "+f.Name+"Other CHARACTER SET latin1", "ALTER DATABASE "+f.Name+"OTHER CHARACTER SET greek",
		"CREATE TABLE "+f.Name+"oTHER.Ärger (Word CHAR(3))", "RENAME TABLE "+f.Name+"OtheR.äRGER TO Moved", "INSERT INTO MOVED VALUES ('ναι')",
		"CREATE TABLE Copy LIKE ITEMs", "INSERT INTO copY "+values,
		"DROP TABLE ITEMS, moved, COPY")
	f.expect(t, "items "+image, `items {"id":201,"Sort":"a","word":""}`, `moved {"Word":"ναι"}`, `copy {"id":200,"Sort":"b","word":"да"}`)
}

func TestMetadataSwitchedWhileRunning(t *testing.T) {
	t.Parallel()
	mysql.SkipOn57(t, "row metadata")
	f := newFixture(t, serverWithMetadata(t), "CREATE TABLE t "+columns).start(t)
	const on = "SET GLOBAL binlog_row_metadata = FULL"
	off := "SET GLOBAL binlog_row_metadata = MINIMAL"
	if mysql.MariaDB {
		off = "SET GLOBAL binlog_row_metadata = NO_LOG"
	}
	statements := []string{
		"INSERT INTO t " + values, "ALTER TABLE t CHANGE kind sort ENUM('b', 'a')",
		off, "INSERT INTO t VALUES (201, 'a', 'ж')", "ALTER TABLE t DROP word", "INSERT INTO t VALUES (202, 'a')",
		on, "ALTER TABLE t ADD word CHAR(1) FIRST", "INSERT INTO t VALUES ('ж', 203, 'b')",
		off, "ALTER TABLE t DROP sort", "INSERT INTO t VALUES ('я', 204)", "DROP TABLE t",
		on, "CREATE TABLE t " + columns,
	}
	want := []string{
		"t " + image, `t {"id":201,"sort":"a","word":"ж"}`, `t {"id":202,"sort":"a"}`, `t {"word":"ж","id":203,"sort":"b"}`,
		`t {"word":"я","id":204}`,
	}
	f.exec(t, statements...)
	f.expect(t, want...)
	f.whileDown(t, statements...)
	f.expect(t, want...)
}

// The rows of an open XA transaction are read again after a restart, and so is the DDL that followed them.
func TestOpenXAAcrossRestartAndDDL(t *testing.T) {
	t.Parallel()
	f := newFixture(t, serverWithoutMetadata(t), "CREATE TABLE t "+columns, "CREATE TABLE other "+columns).start(t)
	f.exec(t, "XA START 'open'", "INSERT INTO t "+values, "XA END 'open'", "XA PREPARE 'open'")
	// Applied twice, this swap would undo itself.
	const swap = "ALTER TABLE other CHANGE kind word ENUM('a', 'b'), CHANGE word kind VARCHAR(8)"
	f.exec(t, "INSERT INTO other "+values, swap, "INSERT INTO other VALUES (201, 'a', 'ж')")
	f.expect(t, "other "+image, `other {"id":201,"word":"a","kind":"ж"}`)

	f.whileDown(t, "INSERT INTO other VALUES (202, 'b', 'я')", "ALTER TABLE other DROP kind", "INSERT INTO other VALUES (203, 'a')")
	f.expect(t, `other {"id":202,"word":"b","kind":"я"}`, `other {"id":203,"word":"a"}`)

	f.whileDown(t, "XA COMMIT 'open'", "INSERT INTO other VALUES (204, 'b')", "DROP TABLE t, other")
	f.expect(t, "t "+image, `other {"id":204,"word":"b"}`)
}

// account gives the fixture a login with the replication grants, and those in more.
func (f *fixture) account(t *testing.T, more string) string {
	user := uniqueName("user")
	f.unlogged(t, "CREATE USER "+user+" IDENTIFIED BY '"+rig.Password+"'",
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT"+more+" ON *.* TO "+user)
	f.Settings["source.url"] = "mysql://" + user + ":" + rig.Password + "@" + f.server.Addr
	return user
}

func TestAccountWithOnlyReferences(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns)
	f.account(t, ", REFERENCES")
	f.start(t).whileDown(t, "INSERT INTO t "+values, "DROP TABLE t")
	f.expect(t, "t "+image)
}

func TestAccountThatSeesNoDefinitions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns)
	user := f.account(t, "")
	f.Settings["source.start"] = mysql.Position(t)
	f.exec(t, "INSERT INTO t "+values)
	f.replica = f.Start(t, "a")
	mention(t, f.awaitHalt(t, "GRANT"), "REFERENCES", user)

	f.unlogged(t, "GRANT REFERENCES ON "+f.Name+".* TO "+user)
	f.whileDown(t)
	f.expect(t, "t "+image)
}

// The catalogue shows an emoji as '?', so REFERENCES cannot tell such a label from a question mark.
func TestLabelsThatNeedSelect(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t (answer ENUM('yes', '?', x'F09F918D')) CHARACTER SET utf8mb4")
	user := f.account(t, ", REFERENCES")
	f.start(t).exec(t, "INSERT INTO t VALUES (1), (2), (3)")
	mention(t, f.awaitHalt(t, "labels"), "binlogd schema set")

	f.unlogged(t, "GRANT SELECT ON "+f.Name+".* TO "+user)
	f.whileDown(t)
	f.expect(t, `t {"answer":"yes"}`, `t {"answer":"?"}`, `t {"answer":"👍"}`)
	f.whileDown(t, "INSERT INTO t VALUES (3)", "DROP TABLE t")
	f.expect(t, `t {"answer":"👍"}`)
}

func TestATableThatOlderGrantsHidIsNotTakenForNew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE seen (n INT)", "CREATE TABLE t "+columns)
	user := f.account(t, "")
	f.unlogged(t, "GRANT SELECT ON seen TO "+user)
	f.start(t).unlogged(t, "GRANT SELECT ON "+f.Name+".* TO "+user)
	f.whileDown(t, "CREATE TABLE IF NOT EXISTS t "+strings.Replace(columns, "kind", "stale", 1), "INSERT INTO t "+values)
	f.expect(t, "t "+image)
}

func TestAMigrationInARoutineIsFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns, "CREATE TABLE old (n INT)",
		"CREATE PROCEDURE migrate() BEGIN CREATE TEMPORARY TABLE work (n INT); DROP TABLE old; "+
			"ALTER TABLE t MODIFY word VARCHAR(9); INSERT INTO t "+values+"; ALTER TABLE t DROP kind; END")
	f.start(t).whileDown(t, "CALL migrate()")
	f.expect(t, "t "+image)
}

// The server logs a CREATE TABLE of its own in UTF-8, whatever the client's character set. MariaDB leaves binary labels in it as they are.
func TestACopyByALatin1ClientKeepsItsNamesBesideBinaryLabels(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE t (`é` INT, b ENUM('a', X'ff') CHARACTER SET binary)", "INSERT t VALUES (1, 1), (2, 2)")
		f.start(t).whileDown(t, "SET NAMES latin1", "CREATE TABLE u SELECT * FROM t", "CREATE TABLE v CHARSET binary SELECT * FROM t LIMIT 1",
			"SET NAMES utf8mb4", "ALTER TABLE u ADD later INT", "ALTER TABLE v ADD later INT")
		f.expect(t, `u {"é":1,"b":"a"}`, "u {\"é\":2,\"b\":\"\uFFFD\"}", `v {"é":1,"b":"a"}`)
	})
}
