package filter_test

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/filter"
)

func build(t *testing.T, include, exclude string) filter.Filter {
	t.Helper()
	split := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '|' }) }
	f, err := filter.New(split(include), split(exclude))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		include, exclude, db, table string
		match, matchDB              bool
	}{
		{"", "", "shop", "orders", true, true},
		{"", "", "mysql", "user", false, false},
		{"*.*", "", "sys", "t", false, false},
		{"my*.*", "", "mysql", "user", false, false},
		{"my*.*", "", "mysql2", "user", true, true},
		{"mysql.time_*", "", "mysql", "time_zone", true, true},
		{"mysql.time_*|*.*", "", "mysql", "user", false, true},
		{"mysql.*", "*.user", "mysql", "user", false, true},
		{"shop.orders", "", "shop", "orders2", false, true},
		{"shop.orders", "", "Shop", "orders", false, false},
		{" t_*.a*b*c ", "", "t_1", "abxbc", true, true},
		{"s.ab*ba", "", "s", "aba", false, true},
		{"s.`a.b`", "", "s", "a.b", true, true},
		{"s.`a*`", "", "s", "ab", false, true},
		{"s.`a``b `*", "", "s", "a`b c", true, true},
		{"店.订单$", "", "店", "订单$", true, true},
		{"", "shop.*", "shop", "orders", false, false},
		{"", "shop.tmp_*", "shop", "tmp_1", false, true},
		{"shop.tmp_a*", "*.tmp_*", "shop", "tmp_a", false, false},
		{"shop.a*", "shop.a", "shop", "a", false, true},
		{"shop.a|shop.b", "shop.a", "shop", "a", false, true},
	} {
		f := build(t, c.include, c.exclude)
		if match, matchDB := f.Match(c.db, c.table), f.MatchDB(c.db); match != c.match || matchDB != c.matchDB {
			t.Errorf("%+v: Match is %v and MatchDB is %v", c, match, matchDB)
		}
	}
}

func TestFoldLeavesTheOriginalAlone(t *testing.T) {
	f := build(t, "Shop.*", "*.TMP_*")
	folded := f.Fold()
	if !folded.Match("sHOP", "Orders") || !folded.MatchDB("SHOP") || folded.Match("shop", "Tmp_1") {
		t.Error("the folded filter minds case")
	}
	if f.Match("shop", "orders") || !f.Match("Shop", "tmp_1") {
		t.Error("the original ignores case")
	}
	if (filter.Filter{}).Fold().MatchDB("MySQL") {
		t.Error("the folded zero filter selects a system schema")
	}
}

func TestStringIsCanonical(t *testing.T) {
	const want = "a.`x.y`*, b.* except *.`t```"
	if got := build(t, "`b`.**|a.`x.`y*|b.*", "*.`t```").String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := (filter.Filter{}).String(); got != "*.*" {
		t.Errorf("the zero filter is %s", got)
	}
}

func TestWrongPatternsNameTheRemedy(t *testing.T) {
	for pattern, want := range map[string]string{
		"shop":        "shop.*",
		"":            "empty",
		"shop.":       "empty",
		".*":          "empty",
		"a.b.c":       "backticks",
		"a.`b":        "not closed",
		"shop.%":      "only wildcard is *",
		`shop\..*`:    "only wildcard is *",
		"a.b c.d":     "backticks",
		"“shop.*”":    "unexpected",
		"a.b\u200b":   `\u200b`,
		"a.`\x00`":    "NUL",
		"a.caf\xe9_*": "UTF-8",
	} {
		if _, err := filter.New(nil, []string{pattern}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", pattern, err, want)
		}
	}
}
