package api

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

// order is given at a second, and lasts until another or, with zero, until a connect.
func order(by string, since, until int64) Disconnect {
	d := Disconnect{By: by, Since: time.Unix(since, 0)}
	if until != 0 {
		d.Until = new(time.Unix(until, 0))
	}
	return d
}

func names(d Disconnect) []string {
	list := []string{d.By}
	for _, e := range d.Earlier {
		list = append(list, e.By)
	}
	return list
}

func TestADisconnectDoesNotCutAnotherShortUnasked(t *testing.T) {
	for _, c := range []struct {
		name           string
		present, given Disconnect
		consent        Replacement
		want           []string // nil for a refusal
	}{
		{"timed over endless", order("a", 1, 0), order("b", 2, 99), Replacement{}, nil},
		{"sooner", order("a", 1, 99), order("a", 2, 50), Replacement{}, nil},
		{"later", order("a", 1, 50), order("b", 2, 99), Replacement{}, []string{"b", "a"}},
		{"endless over timed", order("a", 1, 50), order("b", 2, 0), Replacement{}, []string{"b", "a"}},
		{"repeated", order("a", 1, 0), order("a", 2, 0), Replacement{}, []string{"a"}},
		{"overtaken by its twin", order("a", 2, 62), order("a", 1, 61), Replacement{}, []string{"a"}},
		{"replaced", order("a", 1, 0), order("b", 2, 9), Replacement{Replace: true}, []string{"b"}},
		{"replaced as seen", order("a", 1, 0), order("b", 2, 9), Replacement{true, time.Unix(1, 0)}, []string{"b"}},
		{"another than was seen", order("a", 3, 0), order("b", 4, 9), Replacement{true, time.Unix(1, 0)}, nil},
		{"stored already", order("b", 4, 9), order("b", 4, 9), Replacement{true, time.Unix(1, 0)}, []string{"b"}},
	} {
		got, err := c.given.After(&c.present, c.consent)
		switch {
		case c.want == nil:
			if !errors.Is(err, ErrConflict) {
				t.Errorf("%s: got %+v and %v, want a refusal", c.name, got, err)
			}
		case err != nil || !slices.Equal(names(*got), c.want) || !got.PausedSince().Equal(c.present.Since):
			t.Errorf("%s: got %+v and %v", c.name, got, err)
		case !c.consent.Replace && got.Until != nil && got.Until.Before(*c.present.Until):
			t.Errorf("%s: it now ends at %v", c.name, got.Until)
		}
	}
}

func TestJoinedDisconnectsAreBounded(t *testing.T) {
	var d *Disconnect
	for i := range int64(9) {
		var err error
		d, err = order(fmt.Sprint(i), i+1, 0).After(d, Replacement{})
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := names(*d); !slices.Equal(got, []string{"8", "7", "6", "0"}) || d.PausedSince().Unix() != 1 {
		t.Errorf("it keeps %q, since %v", got, d.PausedSince())
	}
}
