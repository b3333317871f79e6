package definitions

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	secret = "4111111111111111"
	people = "(id INT PRIMARY KEY, name VARCHAR(20), card VARCHAR(20))"
	ann    = " (id, name, card) VALUES (1, 'ann', '" + secret + "')"
)

// hiding returns a fixture with a setting that hides people.card.
func hiding(t *testing.T, server *rig.MySQLServer, setting string, statements ...string) *fixture {
	f := newFixture(t, server, statements...)
	f.Settings[setting] = f.Name + ".people.card"
	f.Settings["shape.hash_key"] = "a key that is long enough"
	f.Settings["log.level"] = "debug"
	return f
}

// requireNowhere searches all that the environment has stored, logged or shown for the secret.
func (f *fixture) requireNowhere(t *testing.T, replicas ...*rig.Replica) {
	t.Helper()
	places := map[string]string{"the status": f.command(t, "status", "--json")}
	for _, r := range replicas {
		places["the logs"] += r.Log(t)
	}
	stored, err := etcd.Client(t).Get(t.Context(), "/binlogd/envs/"+f.Name+"/", clientv3.WithPrefix())
	check(t, err)
	places["etcd"] = fmt.Sprint(stored.Kvs)
	for _, name := range []string{event.StreamName(f.Name), "OBJ_" + event.StreamName(f.Name)} {
		stream, err := nats.JetStream(t).Stream(t.Context(), name)
		if name != event.StreamName(f.Name) && errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		check(t, err)
		for seq := range stream.CachedInfo().State.LastSeq {
			m, err := stream.GetMsg(t.Context(), seq+1)
			check(t, err)
			places[name] += fmt.Sprintln(m.Subject, m.Header, string(m.Data))
		}
	}
	for place, text := range places {
		if before, _, found := strings.Cut(text, secret); found {
			t.Errorf("the secret is in %s, after: %s", place, before[max(len(before)-400, 0):])
		}
	}
}

// A migration's statements are on lines of their own. Its rows are those that they insert, with the secret masked.
var migrations = []struct {
	sql  string
	rows []string
}{
	{"INSERT people" + ann, []string{`people {"id":1,"name":"ann","card":"***"}`}},
	{"ALTER TABLE people ALTER card SET DEFAULT '" + secret + "', ALTER name SET DEFAULT 'nobody'", nil},
	{
		"CREATE TABLE _people_gho LIKE people\nALTER TABLE _people_gho CHANGE card card_no VARCHAR(30) DEFAULT " + secret + "\n" +
			"INSERT _people_gho SELECT * FROM people\nRENAME TABLE people TO _people_del, _people_gho TO people\n" +
			"INSERT people (id) VALUES (2)\nINSERT _people_del (id) VALUES (2)\nDROP TABLE _people_del",
		[]string{
			`_people_gho {"id":1,"name":"ann","card_no":"***"}`, `people {"id":2,"name":"nobody","card_no":"***"}`,
			`_people_del {"id":2,"name":"nobody","card":"***"}`,
		},
	},
	{
		"RENAME TABLE people TO persons\nDELETE FROM persons WHERE id = 2\n" +
			"CREATE TABLE __persons_new (id INT PRIMARY KEY, name VARCHAR(20), card_no VARCHAR(30) DEFAULT '" + secret + "')\n" +
			"INSERT __persons_new SELECT * FROM persons\nDROP TABLE __persons_new",
		[]string{`__persons_new {"id":1,"name":"ann","card_no":"***"}`},
	},
	{
		"CREATE TABLE copy (PRIMARY KEY (id)) SELECT *, CONCAT('#', card_no) AS alias FROM persons",
		[]string{`copy {"id":1,"name":"ann","card_no":"***","alias":"***"}`},
	},
	{
		"ALTER TABLE persons ADD loud TEXT AS (UPPER(name)), ADD spaced TEXT AS (CONCAT(card_no, ' ')) STORED\n" +
			"ALTER TABLE persons ADD again TEXT AS (TRIM(spaced))\nINSERT persons (id) VALUES (3)\n" +
			"ALTER TABLE persons DROP again\nALTER TABLE persons DROP spaced, DROP loud",
		[]string{`persons {"id":3,"name":"nobody","card_no":"***","loud":"NOBODY","spaced":"***","again":"***"}`},
	},
	{
		"ALTER TABLE persons CHANGE name card_no VARCHAR(20), CHANGE card_no name VARCHAR(30) DEFAULT '" + secret + "'\n" +
			"UPDATE persons SET id = id + 10\nINSERT persons (id) VALUES (4)",
		[]string{`persons {"id":4,"card_no":"***","name":"***"}`},
	},
	{
		"CREATE TABLE fresh (card CHAR(19), digits CHAR(19) AS (REPLACE(card, ' ', '')))\nRENAME TABLE fresh TO people\n" +
			"INSERT people (card) VALUES ('" + secret + "')\nDROP TABLE people",
		[]string{`people {"card":"***","digits":"***"}`},
	},
	{"CREATE TABLE decks (id INT PRIMARY KEY, card TEXT)\nINSERT decks VALUES (1, 'ace')", []string{`decks {"id":1,"card":"ace"}`}},
}

func TestAMaskFollowsMigrationsThroughCrashes(t *testing.T) {
	onBoth(t, func(t *testing.T, server *rig.MySQLServer) {
		if !server.MariaDB && !server.MySQLAtLeast(8, 0, 21) && server.HasGTIDs(t) {
			t.Skip("with GTIDs, this server refuses CREATE TABLE … SELECT")
		}
		f := hiding(t, server, "shape.mask_columns", "CREATE TABLE people "+people).start(t)
		f.news(t) // a server that has logged nothing has no position to go back to
		start := server.Position(t)
		replicas := []*rig.Replica{f.replica}
		var want []string
		var news []rig.Message
		for _, m := range migrations {
			for sql := range strings.SplitSeq(m.sql, "\n") {
				f.exec(t, sql)
				if !strings.HasPrefix(sql, "INSERT") && !strings.HasPrefix(sql, "DROP") {
					news = append(news, f.news(t)...)
					f.crash(t)
					replicas = append(replicas, f.start(t).replica)
				}
			}
			want = append(want, m.rows...)
		}
		news = append(news, f.news(t)...)
		requireLines(t, rows(news), want)
		if i := slices.IndexFunc(news, func(m rig.Message) bool { return m.Action == "alter" }); !strings.Contains(news[i].SQL, "'nobody'") {
			t.Errorf("a visible column's default is gone from %s", news[i].SQL)
		}

		listed := []string{
			f.Name + ".persons.card_no is masked, since it may hold the values of " + f.Name + ".people.card",
			f.Name + ".copy.alias is masked, since a query that the binlog does not show has filled it",
		}
		f.replica.AwaitStatus(t, "list the last column", func(s api.Status) bool {
			return strings.Contains(fmt.Sprint(s.Hidden), "persons.name")
		})
		status := f.command(t, "status")
		mention(t, status, listed...)
		if strings.Contains(status, "_gho") || strings.Contains(status, "spaced") {
			t.Errorf("the status lists what is gone:\n%s", status)
		}
		mention(t, strings.Join(strings.Fields(f.command(t, "check")), " "), listed...)

		if read := f.snapshot(t); len(read) != 5 {
			t.Errorf("the snapshot has %d rows, want 5", len(read))
		}
		f.moveTo(t, start)
		if again := rows(f.news(t)); len(again) != len(want) {
			t.Errorf("the replay has the rows %q", again)
		}
		f.requireNowhere(t, replicas...)
	})
}

func TestDescentNeedsOnlyTheReplicationGrants(t *testing.T) {
	t.Parallel()
	full.SkipOn57(t, "row metadata")
	for setting, card := range map[string]string{
		"shape.omit_columns": "", "shape.hash_columns": `,"number":"HASH"`,
	} {
		f := hiding(t, full, setting, "CREATE TABLE people "+people)
		f.account(t, "")
		f.start(t).exec(t, "RENAME TABLE people TO persons", "ALTER TABLE persons CHANGE card number LONGTEXT",
			"INSERT persons VALUES (1, 'ann', '"+secret+"')",
			"CREATE TEMPORARY TABLE work LIKE persons", "CREATE TABLE twin LIKE work", "INSERT twin SELECT * FROM persons",
			"INSERT persons VALUES (2, REPEAT('x', 20), REPEAT('"+secret+"', 100000))")
		got := rows(f.news(t))
		requireLines(t, got[:1], []string{`persons {"id":1,"name":"ann"` + strings.Replace(card, "HASH", hashOfSecret(f), 1) + "}"})
		f.requireNowhere(t, f.replica)
	}
}

func hashOfSecret(f *fixture) string {
	mac := hmac.New(sha256.New, []byte(f.Settings["shape.hash_key"]))
	mac.Write([]byte(secret))
	return hex.EncodeToString(mac.Sum(nil))
}

func TestDescentOutlivesAWipedEtcdAndAPurgedStream(t *testing.T) {
	t.Parallel()
	f, own := hiding(t, mysql, "shape.mask_columns", "CREATE TABLE people "+people), rig.Etcd(t)
	f.Settings["etcd.endpoints"] = strings.Join(own.Endpoints(), ",")
	f.start(t).exec(t, "RENAME TABLE people TO persons")
	f.expect(t)
	f.replica.Kill(t)
	own.Kill(t)
	own.Wipe(t)
	own.Start(t)
	f.start(t).exec(t, "INSERT persons"+ann)
	f.expect(t, `persons {"id":1,"name":"ann","card":"***"}`)

	f.replica.Stop(t)
	check(t, f.jetStream(t).Purge(t.Context()))
	f.start(t).exec(t, "TRUNCATE persons", "INSERT persons"+ann)
	f.expect(t, `persons {"id":1,"name":"ann","card":"***"}`)
}

func TestDescentThatTheRunsDoNotRead(t *testing.T) {
	t.Parallel()
	f := hiding(t, mysql, "shape.mask_columns", "CREATE TABLE people "+people,
		"ALTER TABLE people ADD `last ``4` CHAR(4) AS (RIGHT(card, 4)), ADD initial CHAR(1) AS (LEFT(name, 1))").start(t)
	f.exec(t, "INSERT people"+ann)
	f.expect(t, `people {"id":1,"name":"ann","card":"***","last `+"`"+`4":"***","initial":"a"}`)

	f.moveTo(t, "latest", "ALTER TABLE people DROP `last ``4`, DROP initial", "TRUNCATE people", "RENAME TABLE people TO persons")
	f.exec(t, "INSERT persons"+ann, "ALTER TABLE persons ADD last4 CHAR(4) AS (RIGHT(card, 4))",
		"INSERT persons (id, card) VALUES (2, '1234')")
	f.expect(t, `persons {"id":1,"name":"ann","card":"***"}`, `persons {"id":2,"name":null,"card":"***","last4":"***"}`)

	// The settings are brought up to date, and one descendant is revealed.
	f.replica.Set(rig.Settings{"shape.mask_columns": f.Name + ".persons.card", "shape.reveal_columns": f.Name + ".persons.last4"})
	f.whileDown(t, "ALTER TABLE persons ADD last2 CHAR(2) AS (RIGHT(card, 2))", "INSERT persons (id, card) VALUES (3, '1234')")
	f.expect(t, `persons {"id":3,"name":null,"card":"***","last4":"1234","last2":"***"}`)
}

func TestASnapshotKeepsAKeyHiddenByDescentOutOfItsIDs(t *testing.T) {
	t.Parallel()
	f := hiding(t, mysql, "shape.hash_columns", "CREATE TABLE people (card CHAR(16) PRIMARY KEY)", "INSERT people VALUES ('"+secret+"')")
	f.start(t).exec(t, "ALTER TABLE people CHANGE card number CHAR(16)")
	f.replica.AwaitStatus(t, "list the column", func(s api.Status) bool { return len(s.Hidden) == 1 })
	out, err := f.try(t, "snapshot", f.Name+".people", "--from", secret)
	if err == nil || !strings.Contains(out, "its key is hidden") {
		t.Errorf("a range of hidden keys gives %v: %s", err, out)
	}
	f.news(t)
	read := f.snapshot(t)[0]
	if string(read.Key) != `{"number":"`+hashOfSecret(f)+`"}` {
		t.Errorf("the snapshot has %s", read.Data)
	}
	// A plain token is the key in base64, at some offset.
	for offset := range 3 {
		if plain := base64.RawURLEncoding.EncodeToString([]byte(secret[4+offset:])); strings.Contains(read.ID, plain[:12]) {
			t.Errorf("the id %s gives the key away", read.ID)
		}
	}
	f.requireNowhere(t, f.replica)
}

// A server flags these as it flags CREATE TABLE ... LIKE a temporary table, whose columns may hold anything.
func TestPlainCreateHidesNothing(t *testing.T) {
	t.Parallel()
	f := hiding(t, mysql, "shape.mask_columns", "CREATE TABLE people "+people, "CREATE TABLE a (old INT)").start(t)
	f.exec(t, "CREATE PROCEDURE p() BEGIN CREATE TEMPORARY TABLE tmp (n INT); INSERT tmp VALUES (1); "+
		"CREATE TABLE b (n INT); INSERT b VALUES (1); END", "CALL p()")
	want := []string{`b {"n":1}`}
	if mysql.MariaDB {
		f.exec(t, "CREATE OR REPLACE TABLE a (n INT)", "INSERT a VALUES (2)")
		want = append(want, `a {"n":2}`)
	}
	if got := rows(f.news(t)); !slices.Equal(got, want) {
		t.Errorf("the rows are %q, want %q", got, want)
	}
}

func TestBoundsAreRedactedOnlyBesideAHiddenColumn(t *testing.T) {
	t.Parallel()
	const partitioned = " PARTITION BY RANGE (%s) (PARTITION p0 VALUES LESS THAN (10))"
	f := newFixture(t, mysql, "CREATE TABLE logs (id INT)"+fmt.Sprintf(partitioned, "id"),
		"CREATE TABLE cards (card INT)"+fmt.Sprintf(partitioned, "card"))
	f.Settings["shape.mask_columns"] = f.Name + ".*.card"
	const add = "ALTER TABLE %s ADD PARTITION (PARTITION p1 VALUES LESS THAN (%s))"
	f.start(t).exec(t, fmt.Sprintf(add, "logs", "20"), fmt.Sprintf(add, "cards", "20"))
	var got []string
	for _, m := range f.news(t) {
		got = append(got, m.SQL)
	}
	requireLines(t, got, []string{fmt.Sprintf(add, "logs", "20"), fmt.Sprintf(add, "cards", "'***'")})
}
