package main

import (
	"testing"
	"time"
)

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

func TestCompareCalls(t *testing.T) {
	want := []delivery{{Sequence: 1}, {Sequence: 2}, {Sequence: 4}}
	calls := func(apart time.Duration, sequences ...uint64) []call {
		var list []call
		for i, sequence := range sequences {
			list = append(list, call{Event: delivery{Sequence: sequence}, At: int64(i) * int64(apart)})
		}
		return list
	}
	for name, c := range map[string]struct {
		calls  []call
		passes bool
	}{
		"each once":                  {calls(time.Hour, 1, 2, 4), true},
		"repeats":                    {calls(time.Second, 1, 2, 1, 2, 4, 2), true},
		"a repeat long after":        {calls(recovery, 1, 2, 4, 1), false},
		"a skip":                     {calls(time.Second, 1, 4), false},
		"cut short":                  {calls(time.Second, 1, 2), false},
		"a skip that is made up for": {calls(time.Second, 1, 4, 2, 4), false},
		"not in the stream":          {calls(time.Second, 1, 2, 3, 4), false},
		"a row is untrue":            {append(calls(time.Second, 1, 2, 4), call{Event: delivery{Sequence: 4, Digest: 7}}), false},
	} {
		if got := compareCalls(want, c.calls); (got.first == "") != c.passes {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
