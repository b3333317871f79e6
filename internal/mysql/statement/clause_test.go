package statement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestClauses(t *testing.T) {
	for sql, want := range map[string]string{
		"ALTER TABLE d.t CHANGE COLUMN IF EXISTS a `b c` INT AFTER d, RENAME COLUMN e TO f, RENAME KEY g TO h": "b c<a[] f<e[]",
		"ALTER TABLE t WAIT 3 ADD (a INT AS (b + 1e3), c INT DEFAULT (abs(d))), MODIFY t.e INT DEFAULT f":      "a<[b] c<[d] e<[f]",
		"ALTER TABLE t ADD INDEX (a), ADD SYSTEM VERSIONING, ALTER b SET DEFAULT NULL, DROP c":                 "b<[]",
		"CREATE OR REPLACE TABLE t (date DATE COMMENT 'a', n TEXT AS (concat(1st, `x`)), CHECK (n), KEY (n))":  "date<[] n<[1st x]",
		"CREATE TABLE t (a INT DEFAULT now(), b INT CHECK (a > b)) PARTITION BY HASH (a)":                      "a<[] b<[]",
		"CREATE INDEX i ON t ((a + 1))": "",
	} {
		var got []string
		for _, c := range Clauses(sql, Mode{}) {
			if c.Column != "" {
				got = append(got, fmt.Sprint(c.Column, "<", c.Former, c.Inputs))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

// In these, each § stands for a literal that belongs to the column c.
var redactions = []string{
	"ALTER TABLE t ALTER c SET DEFAULT §, ALTER d SET DEFAULT 'kept', COMMENT 'kept'",
	"ALTER TABLE t CHANGE c d DECIMAL(20,4) DEFAULT § COMMENT § AFTER e, ADD e VARCHAR(9) DEFAULT 'kept' AFTER c",
	"CREATE TABLE t (c ENUM(§, §) DEFAULT (concat(§)), d INT DEFAULT 7, KEY k (c(4)), CHECK (c IN (§) OR `c` = §)) AUTO_INCREMENT=9",
	"ALTER TABLE t ADD g INT AS (c = §) /*!80023 COMMENT § */, ADD CONSTRAINT n CHECK (d <> 'kept')",
	"CREATE TABLE t (d INT) COMMENT 'kept' PARTITION BY LIST COLUMNS (d, c) PARTITIONS 1 (PARTITION p VALUES IN ((§, §)))",
	"ALTER TABLE t PARTITION BY RANGE (d) (PARTITION p VALUES LESS THAN (2027))",
	"ALTER TABLE t REORGANIZE PARTITION p, q INTO (PARTITION r VALUES LESS THAN (§))",
	"CREATE INDEX i ON t ((c = §))",
}

func redactC(sql string) string {
	return Redact(sql, slices.DeleteFunc(Clauses(sql, Mode{}), func(c Clause) bool { return !c.Bounds && !slices.Contains(c.Names, "c") }))
}

func TestRedact(t *testing.T) {
	for _, form := range redactions {
		for _, literal := range []string{"'it''s, (\\')'", `"a"`, "4111111111111111", "-1.5e-3", "x'41'", "0x41", "b'01'", ".5"} {
			if got, want := redactC(strings.ReplaceAll(form, "§", literal)), strings.ReplaceAll(form, "§", "'***'"); got != want {
				t.Errorf("with %s: got %s\nwant %s", literal, got, want)
			}
		}
	}
}

func FuzzRedact(f *testing.F) {
	for _, form := range redactions {
		f.Add(strings.ReplaceAll(form, "§", "'x'"))
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if got := Redact(sql, nil); got != sql {
			t.Errorf("without clauses it becomes %q", got)
		}
		if got := Redact(sql, Clauses(sql, Mode{})); strings.Count(got, "'***'") > len(sql) {
			t.Errorf("it becomes %q", got)
		}
	})
}
