package sqlgen

import (
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

func beside(table event.Table, suffix string) event.Table {
	return event.Table{DB: table.DB, Table: "_" + table.Table + suffix}
}

// ghost alters a table as gh-ost does.
func (w *Workload) ghost() {
	table := w.table()
	fresh, old, changelog := beside(table, "_gho"), beside(table, "_del"), beside(table, "_ghc")
	mark := " " + w.keep("/* gh-ost */") + " table "
	if !w.run("create"+mark+w.tableName(fresh)+" like "+w.tableName(table), fresh, table) {
		return
	}
	w.run("create"+mark+w.tableName(changelog)+" (id bigint unsigned auto_increment, last_update timestamp not null default "+
		"current_timestamp on update current_timestamp, hint varchar(64) charset ascii not null, value varchar(4096) charset ascii not null, "+
		"primary key(id), unique key hint_uidx(hint)) auto_increment=256", changelog)
	w.run("alter"+mark+w.tableName(fresh)+" "+strings.Join(w.alterClauses(fresh), ", "), fresh)
	w.Fill(fresh)
	w.Fill(table)
	w.run("create"+mark+w.tableName(old)+" (id int auto_increment primary key) engine=InnoDB comment='ghost-cut-over-sentry'", old)
	w.run("drop"+mark+"if exists "+w.tableName(old), old)
	w.run("rename"+mark+w.tableName(table)+" to "+w.tableName(old)+", "+w.tableName(fresh)+" to "+w.tableName(table), table, old, fresh)
	w.run("drop"+mark+"if exists "+w.tableName(changelog), changelog)
	w.run("drop"+mark+"if exists "+w.tableName(old), old)
}

// percona alters a table as pt-online-schema-change does. That copies it with the server's own CREATE TABLE.
func (w *Workload) percona() {
	table := w.table()
	if w.session.generatesKeys && w.masksLabels(table) {
		return
	}
	fresh, old := beside(table, "_new"), beside(table, "_old")
	shown := w.server.Rows(w.t, "SHOW CREATE TABLE "+qualified(table))[0]["Create Table"]
	_, body, _ := strings.Cut(shown, " (\n")
	if !w.run("CREATE TABLE "+w.tableName(fresh)+" ("+w.keep("\n"+body), fresh) {
		return
	}
	w.run("ALTER TABLE "+w.tableName(fresh)+" "+strings.Join(w.alterClauses(fresh), ", "), fresh)
	trigger := w.name(table.DB) + "." + w.name(w.unique("pt_osc_del"))
	w.run("CREATE TRIGGER " + trigger + " AFTER DELETE ON " + w.keep(qualified(table)) + " FOR EACH ROW DELETE IGNORE FROM " +
		w.keep(qualified(fresh)) + " LIMIT 1")
	w.Fill(fresh)
	w.Fill(table)
	w.run("ANALYZE TABLE " + w.tableName(fresh))
	w.run("RENAME TABLE "+w.tableName(table)+" TO "+w.tableName(old)+", "+w.tableName(fresh)+" TO "+w.tableName(table), table, old, fresh)
	w.run("DROP TRIGGER IF EXISTS " + trigger)
	w.run("DROP TABLE IF EXISTS "+w.tableName(old), old)
}

// partition makes a partitioned table, and works on its partitions.
func (w *Workload) partition() {
	table, other := w.freeTable(), w.freeTable()
	text, _ := w.column("c2", nil, false)
	if !w.run("CREATE TABLE "+w.tableName(table)+" (c1 INT UNSIGNED NOT NULL, c2 "+text+w.maybe(50, ", UNIQUE (c1)")+")"+
		w.maybe(50, w.defaultCharset())+w.versioned(" PARTITION BY RANGE (c1) (PARTITION p0 VALUES LESS THAN (10) COMMENT = "+w.remark()+
		", PARTITION p1 VALUES LESS THAN (20) MAX_ROWS = 9, PARTITION p2 VALUES LESS THAN MAXVALUE)"), table) {
		return
	}
	alter := "ALTER TABLE " + w.tableName(table)
	w.run(alter+w.pick(" DROP PARTITION p0", " TRUNCATE PARTITION p0, p1", " ANALYZE PARTITION ALL", " REBUILD PARTITION p0",
		" REORGANIZE PARTITION p0 INTO (PARTITION p3 VALUES LESS THAN (5), PARTITION p4 VALUES LESS THAN (10))"), table)
	w.Fill(table)
	switch {
	case w.dialect.UUIDs && w.chance(50):
		w.run(alter+" CONVERT PARTITION p1 TO TABLE "+w.tableName(other), table, other)
		if w.chance(50) {
			w.run(alter+" DROP PARTITION p2", table)
			w.run(alter+" CONVERT TABLE "+w.tableName(other)+" TO PARTITION p2 VALUES LESS THAN MAXVALUE", table, other)
		}
	case w.chance(50) && w.run("CREATE TABLE "+w.tableName(other)+" LIKE "+w.tableName(table), other, table):
		w.run("ALTER TABLE "+w.tableName(other)+" REMOVE PARTITIONING", other)
		w.run(alter+" EXCHANGE PARTITION p2 WITH TABLE "+w.tableName(other), table, other)
	default:
		w.run(alter+" ADD c3 TINYINT UNSIGNED AFTER c1 PARTITION BY "+w.pick("HASH (c1) PARTITIONS 2", "KEY (c1) PARTITIONS 2"), table)
	}
	w.run(alter+w.maybe(50, " ADD c4 CHAR(3) FIRST")+" REMOVE PARTITIONING", table)
}

// temporary hides a table behind a temporary one of the same name. What is done to that must not count for the real one.
func (w *Workload) temporary() {
	table := w.table()
	name := w.tableName(table)
	if !w.run("CREATE TEMPORARY TABLE "+name+" (hidden1 INT UNSIGNED, hidden2 ENUM('x', 'y'))", table) {
		return
	}
	w.run("ALTER TABLE "+name+w.pick(" ADD hidden3 TEXT FIRST", " DROP hidden1", " CONVERT TO CHARACTER SET latin2"), table)
	if w.chance(40) && w.since(0) { // other servers log nothing of the copy's character set
		like := w.freeTable()
		w.run("CREATE TABLE "+w.tableName(like)+" LIKE "+name, like)
		w.discard(like) // it is logged without the character set that it inherits
	}
	if !w.run(w.pick("DROP TEMPORARY TABLE ", "DROP TABLE ")+name, table) {
		w.run("DROP TEMPORARY TABLE "+name, table)
	}
}

// mariaDBForm draws what only MariaDB has: system versioning, periods and sequences.
func (w *Workload) mariaDBForm() {
	table := w.freeTable()
	create, alter := "CREATE TABLE "+w.tableName(table), "ALTER TABLE "+w.tableName(table)
	key := w.pick("", ", PRIMARY KEY (c1)", ", UNIQUE (c1)")
	switch w.between(0, 4) {
	case 0:
		existing := w.table()
		w.run("ALTER TABLE "+w.tableName(existing)+w.pick(" ADD", " ADD", " DROP")+" SYSTEM VERSIONING", existing)
	case 1:
		hidden := w.maybe(50, " INVISIBLE")
		w.run(create+" (c1 INT NOT NULL, s1 TIMESTAMP(6) GENERATED ALWAYS AS ROW START"+hidden+", e1 TIMESTAMP(6) AS ROW END"+hidden+
			", c2 TEXT WITHOUT SYSTEM VERSIONING, PERIOD FOR SYSTEM_TIME (s1, e1)"+key+") WITH SYSTEM VERSIONING", table)
	case 2:
		w.run(create+" (c1 INT UNSIGNED NOT NULL WITH SYSTEM VERSIONING, c2 CHAR(3)"+key+")", table)
		w.Fill(table)
		w.run(alter+w.pick(" DROP SYSTEM VERSIONING", " ADD c3 INT"), table)
	case 3:
		w.run(create+" (c1 INT NOT NULL, s1 DATE, e1 DATE, PERIOD FOR p1 (s1, e1)"+w.pick(key, ", UNIQUE (c1, p1 WITHOUT OVERLAPS)",
			", PRIMARY KEY (c1, p1 WITHOUT OVERLAPS)")+")", table)
		w.Fill(table)
		w.run(alter+w.pick(" DROP PERIOD FOR p1", " ADD c2 INT FIRST"), table)
	default:
		sequence := w.tableName(table)
		w.run("CREATE "+w.maybe(30, "OR REPLACE ")+"SEQUENCE "+sequence+w.maybe(50, " START WITH 5 INCREMENT BY 2 NOCACHE"), table)
		_ = w.try(w.dml, "DO NEXTVAL("+qualified(table)+")")
		w.run("ALTER SEQUENCE "+sequence+" RESTART 100", table)
		w.run(w.pick("DROP SEQUENCE ", "DROP TABLE ")+sequence, table)
	}
}

// noise draws statements that change no table's definition, though many look as if they did.
func (w *Workload) noise() {
	table := w.table()
	name, object := w.tableName(table), w.name(w.unique("object"))
	user := w.keep("'" + w.unique(w.prefix) + "'@'localhost'")
	definer := w.maybe(40, "DEFINER = CURRENT_USER ", "DEFINER = "+w.keep("`root`@`localhost` "))
	trigger := w.name(table.DB) + "." + object
	sequences := [][]string{
		{"CREATE " + w.maybe(40, "OR REPLACE ") + w.maybe(30, "ALGORITHM = MERGE ") + definer + "VIEW " + object + " AS SELECT * FROM " + name,
			"ALTER VIEW " + object + " AS SELECT 1 AS one", "RENAME TABLE " + object + " TO view0", "DROP VIEW IF EXISTS view0, " + object},
		{"CREATE " + definer + "TRIGGER " + trigger + " BEFORE INSERT ON " + w.keep(qualified(table)) + " FOR EACH ROW SET @a = " + w.remark(),
			"DROP TRIGGER " + trigger},
		{"CREATE " + definer + "EVENT " + object + " ON SCHEDULE EVERY 1 DAY DISABLE DO ALTER TABLE " + name + " ADD never INT FIRST",
			"ALTER EVENT " + object + " DO DROP TABLE " + name, "DROP EVENT " + object},
		{"CREATE USER " + user + " IDENTIFIED BY 'Drop table 1'", "GRANT ALTER, CREATE, DROP ON TABLE " + name + " TO " + user,
			"REVOKE ALTER ON " + name + " FROM " + user, "DROP USER " + user},
		{w.pick("ANALYZE TABLE ", "OPTIMIZE TABLE ", "REPAIR TABLE ", "FLUSH TABLES ") + name},
		{w.pick("TRUNCATE ", "TRUNCATE TABLE ") + name},
		{w.pick("FLUSH PRIVILEGES", "FLUSH TABLES", "FLUSH BINARY LOGS")},
	}
	if !w.session.has("ORACLE") {
		sequences = append(sequences, []string{
			"CREATE " + definer + "PROCEDURE " + object + "(IN n INT UNSIGNED) BEGIN DROP TABLE IF EXISTS " + name + "; CREATE TABLE " + name +
				" (never INT); ALTER TABLE " + name + " ADD never2 INT; END",
			"ALTER PROCEDURE " + object + " COMMENT " + w.remark(), "DROP PROCEDURE " + object,
		}, []string{
			"CREATE " + definer + "FUNCTION " + object + "() RETURNS VARCHAR(50) CHARSET utf8mb4 DETERMINISTIC RETURN " + w.remark(),
			"DROP FUNCTION IF EXISTS " + object,
		})
	}
	for _, statement := range element(w, sequences) {
		w.run(statement, table)
	}
}
