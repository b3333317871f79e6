package filter

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestScopesHoldAllThatIsAskedFor(t *testing.T) {
	patterns := rapid.SliceOfN(rapid.StringMatching(`([ab*]{1,3}|sys)\.[ab*]{1,3}`), 0, 2)
	names := rapid.StringMatching(`[ab]{1,3}|sys`)
	rapid.Check(t, func(t *rapid.T) {
		asked := patterns.Draw(t, "request")
		f, _ := New(patterns.Draw(t, "include"), patterns.Draw(t, "exclude"))
		request, _ := New(asked, nil)
		for range 30 {
			db, table := names.Draw(t, "db"), names.Draw(t, "table")
			holds := func(s Scope) bool { return s.MatchDB(db) && s.pattern.table.match(table) }
			if f.Match(db, table) && (len(asked) == 0 || request.Match(db, table)) && !slices.ContainsFunc(f.Scopes(request), holds) {
				t.Fatalf("%s.%s is in none of %v", db, table, f.Scopes(request))
			}
		}
	})
}

func TestScopesLeaveOutWhatCannotBeAskedFor(t *testing.T) {
	f, _ := New([]string{"shop.*", "log_*.a*", "old.*", "mysql.*"}, []string{"old.*"})
	for pattern, want := range map[string][]string{
		"*.*":      {"shop.*", "log_*.a*"},
		"*.b*":     {"shop.b*"},
		"log_1.*":  {"log_1.a*"},
		"s*.items": {"shop.items"},
	} {
		request, _ := New([]string{pattern}, nil)
		var got []string
		for _, s := range f.Scopes(request) {
			got = append(got, s.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}
