package definitions

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// futureType is a type that the proxy of newFuture renames in logged statements.
const futureType = "MEDIUMINT UNSIGNED"

// newFuture has the fixture read its server as if that were of a later version, with a name for a type that no reader knows.
func newFuture(t *testing.T, f *fixture) *proxy {
	p := newProxy(t, f.server, queryEvent, func(e []byte) []byte {
		return bytes.ReplaceAll(e, []byte(futureType), []byte("NONNEGATIVE_NUMBER"))
	})
	f.Settings["source.url"] = p.url
	return p
}

func TestUnknownDDLIsMendedFromTheCatalogue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns)
	future := newFuture(t, f)
	f.start(t).whileDown(t, "INSERT INTO t "+values, "ALTER TABLE t ADD n "+futureType, "INSERT INTO t VALUES (1, 'a', '', 16777215)",
		"CREATE INDEX changes_no_row ON t (n)", "CREATE TABLE unrelated (n INT)")
	f.expect(t, "t "+image, `t {"id":1,"kind":"a","word":"","n":16777215}`)
	if future.changed.Load() == 0 {
		t.Error("binlogd has met no syntax of a later version")
	}

	// What the catalogue gave is kept.
	f.whileDown(t, "ALTER TABLE t DROP word", "INSERT INTO t VALUES (2, 'b', 16777214)", "DROP TABLE t")
	f.expect(t, `t {"id":2,"kind":"b","n":16777214}`)
}

const dumped = "-- MySQL dump 10.13  Distrib 8.4.2, for Linux (x86_64)\n--\n-- Host: localhost    Database: shop\n\n" +
	"/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;\n/*!50503 SET NAMES utf8mb4 */;\n\n" +
	"--\n-- Table structure for table `dumped`\n--\n\nDROP TABLE IF EXISTS `dumped`;\n" +
	"/*!40101 SET @saved_cs_client     = @@character_set_client */;\n" +
	"CREATE TABLE `dumped` (\n  `n` mediumint unsigned DEFAULT NULL,\n  `word` char(2) DEFAULT NULL\n" +
	") ENGINE=InnoDB DEFAULT CHARSET=cp1251;\n" +
	"/*!40101 SET character_set_client = @saved_cs_client */;\n\n-- Dump completed on 2026-12-25 22:00:00\n"

func TestSchemaSetIsTheWayOn(t *testing.T) {
	t.Parallel()
	const body = " (\n  n MEDIUMINT UNSIGNED,\n  word CHAR(2)\n);\n"
	files := []struct{ table, text string }{
		{"plain", "CREATE TABLE plain" + body},
		{"from_windows", "\ufeff" + strings.ReplaceAll("-- saved by an editor\nCREATE TABLE from_windows"+body, "\n", "\r\n")},
		{"dumped", dumped},
	}
	var statements, want []string
	for _, file := range files {
		statements = append(statements, "CREATE TABLE "+file.table+" (n "+futureType+", word CHAR(2))",
			"INSERT INTO "+file.table+" VALUES (16777215, 'да')",
			"ALTER TABLE "+file.table+" CHANGE word renamed CHAR(2)", "INSERT INTO "+file.table+" VALUES (1, 'ж')")
		want = append(want, file.table+` {"n":16777215,"word":"да"}`, file.table+` {"n":1,"renamed":"ж"}`)
	}
	f := newFixture(t, mysql)
	newFuture(t, f)
	f.start(t).whileDown(t, statements...)
	mention(t, f.awaitHalt(t, "plain"), f.Name, "CREATE TABLE plain", "binlogd schema set")

	for _, wrong := range []string{"", "(n INT", "(n INT, word CHAR(2))", "(n MEDIUMINT UNSIGNED)"} {
		if _, err := f.setSchema(t, "plain", "CREATE TABLE plain "+wrong); err == nil {
			f.awaitHalt(t, "plain")
		}
	}
	out, _ := f.setSchema(t, "plain", strings.Join(strings.Split(files[0].text, ""), "\x00")+"\x00")
	mention(t, out, "UTF-16")
	for _, file := range files {
		f.awaitHalt(t, file.table)
		if out, err := f.setSchema(t, file.table, file.text); err != nil {
			t.Fatalf("the file for %s is refused: %v\n%s", file.table, err, out)
		}
	}
	f.replica.Await(t, api.Streaming)
	f.expect(t, want...)
	mention(t, strings.ToLower(f.command(t, "schema", "show", f.Name+".plain")), "mediumint unsigned", "renamed", "cp1251")
	if out, err := f.try(t, "schema", "show", f.Name+".missing"); err == nil {
		t.Errorf("schema show succeeds for a table that never was:\n%s", out)
	}
}

func (f *fixture) setSchema(t *testing.T, table, text string) (string, error) {
	return f.try(t, "schema", "set", f.Name+"."+table, "--file", rig.WriteFile(t, text))
}

// The catalogue says nothing of the time before a table's last change.
func TestFirstStartBeforeAChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE unchanged "+columns, "CREATE TABLE altered "+columns)
	f.mark(t) // so that there is a position
	f.Settings["source.start"] = mysql.Position(t)
	f.exec(t, "INSERT INTO unchanged "+values, "INSERT INTO altered "+values, "ALTER TABLE altered CHANGE kind sort ENUM('b', 'a')")
	f.replica = f.Start(t, "a")
	mention(t, f.awaitHalt(t, "altered"), "ALTER TABLE altered", "binlogd schema set")
	if out, err := f.setSchema(t, "altered", "CREATE TABLE altered "+columns+" CHARSET cp1251"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	f.replica.Await(t, api.Streaming)
	f.expect(t, "unchanged "+image, "altered "+image)
}

// The run that begins the definitions then halts without having published anything.
func TestSchemaSetAtTheFirstTransaction(t *testing.T) {
	t.Parallel()
	server := serverWithoutMetadata(t) // on which no other test's transaction comes first
	for _, moved := range []bool{false, true} {
		t.Run(fmt.Sprint("moved=", moved), func(t *testing.T) {
			f := newFixture(t, server, "CREATE TABLE t "+columns)
			f.mark(t) // so that there is a position
			before := server.Position(t)
			f.exec(t, "INSERT INTO t "+values, "ALTER TABLE t CHANGE kind sort ENUM('b', 'a')")
			if moved {
				f.start(t).moveTo(t, before)
			} else {
				f.Settings["source.start"] = before
				f.replica = f.Start(t, "a")
			}
			f.awaitHalt(t, "binlogd schema set")
			if out, err := f.setSchema(t, "t", "CREATE TABLE t "+columns); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			f.replica.Await(t, api.Streaming)
			f.expect(t, "t "+image)
		})
	}
}

// Applications and container images run such statements whenever they start, and MySQL logs them even if they do nothing.
func TestFirstStartBeforeIfNotExists(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE old "+columns)
	f.mark(t) // so that there is a position
	f.Settings["source.start"] = mysql.Position(t)
	f.exec(t, "INSERT INTO old "+values, "CREATE TABLE IF NOT EXISTS old (other INT)", "INSERT INTO old VALUES (201, 'a', '')",
		"CREATE TABLE IF NOT EXISTS young "+columns, "INSERT INTO young "+values,

		"CREATE DATABASE IF NOT EXISTS "+f.Name+" CHARACTER SET greek",
		"CREATE TABLE altered "+columns, "INSERT INTO altered "+values, "ALTER TABLE altered DROP word",

		"CREATE DATABASE "+f.Name+"new CHARACTER SET cp1251", "USE "+f.Name+"new",
		"CREATE TABLE IF NOT EXISTS migrated "+columns, "INSERT INTO migrated "+values, "ALTER TABLE migrated DROP word")
	f.start(t).expect(t, "old "+image, `old {"id":201,"kind":"a","word":""}`, "young "+image, "altered "+image, "migrated "+image)
}

func TestUnloggedNewColumn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns).start(t)
	f.exec(t, "INSERT INTO t "+values)
	f.expect(t, "t "+image)
	f.unlogged(t, "ALTER TABLE t ADD n INT UNSIGNED FIRST", "CREATE TABLE created "+columns)
	f.exec(t, "INSERT INTO t VALUES (4000000000, 1, 'a', '')", "INSERT INTO created "+values)
	f.expect(t, `t {"n":4000000000,"id":1,"kind":"a","word":""}`, "created "+image)
}

// These changes leave the table map as it was. binlogd may halt at them, or get them right.
func TestUnloggedDDLGivesNoWrongEvent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, change, want string
		backlog            bool
	}{
		{"a renamed column", "CHANGE kind sort ENUM('a', 'b')", `t {"id":201,"sort":"a","word":"ж"}`, false},
		{"reordered labels", "MODIFY kind ENUM('b', 'a')", `t {"id":201,"kind":"a","word":"ж"}`, false},
		{"reordered labels in a backlog", "MODIFY kind ENUM('b', 'a')", `t {"id":201,"kind":"a","word":"ж"}`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, mysql, "CREATE TABLE t "+columns).start(t)
			change := []string{"SET sql_log_bin = 0", "ALTER TABLE t " + c.change, "SET sql_log_bin = 1", "INSERT INTO t VALUES (201, 'a', 'ж')"}
			if c.backlog {
				f.whileDown(t, append([]string{"INSERT INTO t " + values}, change...)...)
			} else {
				f.exec(t, "INSERT INTO t "+values)
				f.expect(t, "t "+image)
				f.exec(t, change...)
			}
			f.expectOrHalt(t, "t "+image, c.want)
		})
	}
}

// expectOrHalt requires that the whole stream has the rows in want, or only the first few if the replica has halted.
func (f *fixture) expectOrHalt(t *testing.T, want ...string) {
	t.Helper()
	mark, stream := f.mark(t), f.stream(t)
	var messages []rig.Message
	var status api.Status
	rig.Eventually(t, "a halt or the last event", func() error {
		status = f.replica.Status(t)
		messages = stream.Read(t, 0)
		if status.State != api.Halted && !slices.ContainsFunc(messages, func(m rig.Message) bool { return m.DB == mark }) {
			return fmt.Errorf("the replica is %s", status.State)
		}
		return nil
	})
	got := rows(messages)
	if status.State == api.Halted {
		mention(t, status.Error, f.Name, "binlogd schema set")
		want = want[:min(len(got), len(want))]
	}
	if !slices.Equal(got, want) {
		t.Errorf("the stream has the rows\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
