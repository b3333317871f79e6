package shape_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

func patterns(t *testing.T, texts ...string) []filter.Member {
	var members []filter.Member
	for _, text := range texts {
		m, err := filter.ParseMember(text)
		if err != nil {
			t.Fatal(err)
		}
		members = append(members, m)
	}
	return members
}

// follow takes statements on lines of their own. One that begins with + has filled its table. After each, the rules go through a record.
func follow(t *testing.T, cfg config.Config, script string) *shape.Rules {
	rules := shape.NewRules(cfg, nil)
	state := schema.NewState(schema.Server{Version: 80402})
	state.Apply(schema.Database("d", "utf8mb4"))
	for line := range strings.SplitSeq(script, "\n") {
		sql, filled := strings.CutPrefix(line, "+")
		in := schema.Session{DB: "d", Filled: filled}
		for _, c := range state.Follow(sql, in) {
			state.Apply(c)
		}
		next, err := rules.Follow(shape.DDL{SQL: sql, Session: in, Tables: state.All()})
		if err != nil {
			t.Fatal(err)
		}
		stored, err := record.Decode[record.Record](record.Encode(record.Record{Descent: record.Descent{Links: next.Links()}}))
		if err != nil {
			t.Fatal(err)
		}
		rules = shape.NewRules(cfg, stored.Descent.Links)
	}
	return rules
}

func TestFollow(t *testing.T) {
	cfg := config.Config{Shape: config.Shape{
		Omit: patterns(t, "d.staff.pin*"), Mask: patterns(t, "d.people.card"), Hash: patterns(t, "d.*.email"), Reveal: patterns(t, "d.*.last4"),
	}}
	const tables = "CREATE TABLE people (id INT, card TEXT, email TEXT)\nCREATE TABLE orders (total INT)\n"
	for script, want := range map[string]string{
		"ALTER TABLE People RENAME COLUMN Card TO c, ADD card TEXT":         "People.c<People.Card:mask",
		"ALTER TABLE people CHANGE card a TEXT, CHANGE a b TEXT":            "people.a<people.card:mask",
		"ALTER TABLE people CHANGE email card TEXT, CHANGE card email TEXT": "people.email<people.card:mask",
		"ALTER TABLE people CHANGE card c TEXT, RENAME p":                   "p.c<people.card:mask p.card<people.card:mask",
		"RENAME TABLE orders TO e.t":                                        "e.t.email<orders.email:hash",
		"RENAME TABLE staff TO a, a TO b":                                   "b.pin*<staff.pin*:omit",
		"RENAME TABLE orders TO sales":                                      "",
		"CREATE TABLE t (LIKE people)":                                      "t.card<people.card:mask",
		"ALTER TABLE people EXCHANGE PARTITION p WITH TABLE t":              "t.card<people.card:mask",
		"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE people":              "t.card<people.card:mask",
		"CREATE TABLE _people_new (card TEXT)":                              "_people_new.card<people.card:mask",
		"CREATE TABLE people_new (card TEXT)":                               "",
		"ALTER TABLE people ADD a INT AS (b), ADD b INT DEFAULT (email)":    "people.a<people.email:hash people.b<people.email:hash",
		"ALTER TABLE people ADD last4 INT AS (card), ADD n INT AS (last4)":  "",
		"CREATE TABLE t LIKE people\nDROP TABLE t":                          "",
		"CREATE TABLE t LIKE people\nDROP TABLE t\nCREATE TABLE t (n INT)":  "t.card<people.card:mask",
		"+CREATE TABLE t (id INT, total INT, card TEXT, email TEXT)":        "t.card<people.card:mask",
		"+CREATE TABLE t (c TEXT, total TEXT, pin INT)":                     "t.c<:mask t.pin<staff.pin:omit t.total<:mask",
		"+CREATE TABLE t (c TEXT)\n+CREATE TABLE u (c TEXT)\nDROP TABLE t":  "u.c<:mask",
		"+CREATE TABLE t (id BIGINT)\n+CREATE TABLE u (id INT)":             "t.id<:mask",
		"CREATE TABLE t SELECT card AS c FROM people":                       "t.*<:mask",
	} {
		var got []string
		for _, c := range follow(t, cfg, tables+script).Descendants() {
			got = append(got, strings.ReplaceAll(" "+c.Column+"< "+c.From+":"+c.Action, " d.", ""))
		}
		if got := strings.TrimSpace(strings.NewReplacer("< ", "<", "  ", " ").Replace(strings.Join(got, " "))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", script, got, want)
		}
	}
}

func TestAGeneratedColumnIsHiddenOnceItsTableGetsAHiddenName(t *testing.T) {
	cfg := config.Config{Shape: config.Shape{Mask: patterns(t, "d.people.card")}}
	const fresh = "ALTER TABLE people CHANGE card pan TEXT\n" +
		"CREATE TABLE fresh (a TEXT AS (b), b TEXT AS (card), c TEXT AS (pan), n TEXT AS (name), card TEXT, pan TEXT, name TEXT)"
	if rules := follow(t, cfg, fresh); rules.Hides("d", "fresh", "a", "b", "c", "card") || len(rules.Descendants()) != 1 {
		t.Errorf("before that, these are hidden: %v", rules.Descendants())
	}
	for _, script := range []string{
		"RENAME TABLE people TO old, fresh TO people", "RENAME TABLE fresh TO next\nDROP TABLE people\nALTER TABLE next RENAME people",
		"DROP TABLE people\nCREATE TABLE people LIKE fresh",
	} {
		rules := follow(t, cfg, fresh+"\n"+script)
		for column, want := range map[string]bool{"a": true, "b": true, "c": true, "n": false} {
			if got := rules.Hides("d", "people", column); got != want {
				t.Errorf("%s: %s is hidden is %t", script, column, got)
			}
		}
	}
}

func TestAReplayWithoutDefinitionsHidesNoMore(t *testing.T) {
	cfg := config.Config{Shape: config.Shape{Mask: patterns(t, "d.people.card")}}
	const create = "CREATE TABLE t (total INT, c TEXT)"
	rules := follow(t, cfg, "CREATE TABLE orders (total INT)\n+"+create)
	for sql, want := range map[string]bool{create: false, "CREATE TABLE t (total TEXT, c TEXT)": true} {
		again, err := rules.Follow(shape.DDL{SQL: sql, Session: schema.Session{DB: "d", Filled: true}})
		if err != nil || again.Hides("d", "t", "total") != want || !again.Hides("d", "t", "c") {
			t.Errorf("%s: %v, and these are hidden: %v", sql, err, again.Descendants())
		}
	}
}

func TestAMigrationsCopyShowsWhatIsRevealedInItsTable(t *testing.T) {
	cfg := config.Config{Shape: config.Shape{Mask: patterns(t, "d.people.card"), Reveal: patterns(t, "d.people.last4", "d.people.card")}}
	for _, create := range []string{"LIKE people", "(card TEXT, last4 TEXT AS (card), g TEXT AS (card))"} {
		rules := follow(t, cfg, "ALTER TABLE people ADD last4 TEXT AS (card), ADD g TEXT AS (card)\nCREATE TABLE _people_new "+create)
		for column, want := range map[string]bool{"card": true, "g": true, "last4": false} {
			listed := strings.Contains(fmt.Sprint(rules.Descendants()), "_people_new."+column)
			if got := rules.Hides("d", "_people_new", column); got != want || listed != want {
				t.Errorf("%s: %s is hidden is %t, and listed is %t", create, column, got, listed)
			}
		}
	}
}

func TestTheCopiesOfMigrationToolsAreKnownByName(t *testing.T) {
	long := strings.Repeat("x", 64)
	rules := shape.NewRules(config.Config{Shape: config.Shape{Mask: patterns(t, "d.people.card", "d._own.card", "d."+long+".card")}}, nil)
	for table, want := range map[string]bool{
		"_people_gho": true, "___people_new": true, "_people_old": true, "_people_20270102150405_del": true, "__own_gho": true,
		"lhmn_people": true, "lhma_2027_01_02_15_04_05_000_people": true, "_" + long[:59] + "_gho": true,
		"people_old": false, "_peoples_gho": false, "_x_gho": false,
	} {
		if got := rules.Hides("d", table, "card"); got != want || rules.Hides("d", table, "name") {
			t.Errorf("%s: card is hidden is %t, want %t and no other column", table, got, want)
		}
	}
}

func TestDescendantsStayHiddenWhileAnyOfTheFamilyIsNamed(t *testing.T) {
	mask := func(pattern string) config.Config {
		return config.Config{Shape: config.Shape{Mask: patterns(t, pattern)}}
	}
	links := follow(t, mask("d.people.card"), "ALTER TABLE people ADD g INT AS (card)\nRENAME TABLE people TO persons").Links()
	for pattern, want := range map[string]bool{"d.people.card": true, "d.persons.card": true, "d.persons.name": false} {
		if got := shape.NewRules(mask(pattern), links).Hides("d", "persons", "g"); got != want {
			t.Errorf("under %s, hidden is %t", pattern, got)
		}
	}
}

func TestLinksAreBounded(t *testing.T) {
	cfg := config.Config{Shape: config.Shape{Mask: patterns(t, "*.people.card")}}
	var list []record.Link
	for i := range 10_000 {
		people := record.Column{DB: fmt.Sprint("tenant", i), Table: "people", Name: "card"}
		list = append(list, record.Link{Column: record.Column{DB: people.DB, Table: "people", Name: "number"}, Origin: people, Gone: i == 7})
	}
	links := record.NewLinks(list)
	stored := record.Encode(record.Record{Descent: record.Descent{Links: links}})
	if read, err := record.Decode[record.Record](stored); err != nil || len(read.Descent.Links.List()) != len(list) || len(stored) > 100<<10 {
		t.Errorf("they take %d bytes, and read back with %v", len(stored), err)
	}
	rename := func(db string) shape.DDL {
		return shape.DDL{SQL: "RENAME TABLE people TO persons", Session: schema.Session{DB: db}}
	}
	rules, err := shape.NewRules(cfg, links).Follow(rename("a"))
	if err != nil || !rules.Hides("a", "persons", "card") || rules.Hides("tenant7", "people", "number") {
		t.Fatalf("a column that is gone has not made room: %v", err)
	}
	if _, err := rules.Follow(rename("b")); err == nil || !strings.Contains(err.Error(), "patterns") {
		t.Errorf("one too many gives %v", err)
	}
	cfg.Shape.Mask = patterns(t, "*.people.card", "*.people.number")
	if _, err := shape.NewRules(cfg, rules.Links()).Follow(rename("b")); err != nil {
		t.Errorf("the remedy gives %v", err)
	}
}
