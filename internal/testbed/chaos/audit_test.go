package main

import "testing"

func TestCompare(t *testing.T) {
	changes := func(ids ...int64) []change {
		var list []change
		for _, id := range ids {
			list = append(list, change{after: row{ID: id}})
		}
		return list
	}
	for name, c := range map[string]struct {
		stream []change
		want   comparison
	}{
		"the same":        {changes(1, 2, 3), comparison{}},
		"empty":           {nil, comparison{lost: 3}},
		"a gap":           {changes(1, 3), comparison{lost: 1}},
		"cut short":       {changes(1, 2), comparison{lost: 1}},
		"a repeat":        {changes(1, 2, 1, 3), comparison{repeated: 1}},
		"a swap":          {changes(2, 1, 3), comparison{late: 1}},
		"a row is untrue": {changes(1, 9, 3), comparison{lost: 1, unknown: 1}},
	} {
		got := compare(changes(1, 2, 3), c.stream)
		if differs := c.want != (comparison{}); differs != (got.first != "") {
			t.Errorf("%s: the first difference is %q", name, got.first)
		}
		got.first = ""
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
