package gtid

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// Set is a set of transactions. The zero value is empty. Copies share their
// contents, so Clone one before changing it.
//
// A MariaDB position stands for every transaction of its domain up to that
// number, so there a set has no holes.
type Set struct {
	origins map[string]*history
}

// history is what a set holds of one origin.
type history struct {
	spans  []span // never empty; ascending, with gaps between them
	server uint32 // MariaDB: who wrote the last one
}

type span struct{ first, last uint64 }

func (h *history) last() uint64 { return h.spans[len(h.spans)-1].last }

func (h *history) covers(s span) bool {
	i := sort.Search(len(h.spans), func(i int) bool { return h.spans[i].last >= s.last })
	return i < len(h.spans) && h.spans[i].first <= s.first
}

func (h *history) add(s span) {
	if n := len(h.spans); n > 0 && h.spans[n-1].last+1 == s.first {
		h.spans[n-1].last = s.last
		return
	}
	from := sort.Search(len(h.spans), func(i int) bool { return h.spans[i].last+1 >= s.first })
	to := sort.Search(len(h.spans), func(i int) bool { return h.spans[i].first > s.last+1 })
	if from < to {
		s = span{min(s.first, h.spans[from].first), max(s.last, h.spans[to-1].last)}
	}
	h.spans = slices.Replace(h.spans, from, to, s)
}

func (s *Set) history(origin string) *history {
	h := s.origins[origin]
	if h == nil {
		if s.origins == nil {
			s.origins = map[string]*history{}
		}
		h = &history{}
		s.origins[origin] = h
	}
	return h
}

// Add puts g in the set. On MariaDB it makes g the position of its domain,
// even if that is a step back: the server resumes after exactly that GTID.
func (s *Set) Add(g GTID) {
	h := s.history(g.Origin)
	if g.MariaDB() {
		h.spans, h.server = append(h.spans[:0], span{1, g.Seq}), g.Server
		return
	}
	h.add(span{g.Seq, g.Seq})
}

// Contains reports whether g is in the set.
func (s Set) Contains(g GTID) bool {
	h := s.origins[g.Origin]
	return h != nil && h.covers(span{g.Seq, g.Seq})
}

// Covers reports whether all of other is in the set.
func (s Set) Covers(other Set) bool {
	for origin, o := range other.origins {
		h := s.origins[origin]
		if h == nil {
			return false
		}
		for _, sp := range o.spans {
			if !h.covers(sp) {
				return false
			}
		}
	}
	return true
}

// Minus returns the transactions of s that other lacks. On MariaDB the result
// is for counting and showing only: it is no position to read from.
func (s Set) Minus(other Set) Set {
	var out Set
	for origin, h := range s.origins {
		var cuts []span
		if o := other.origins[origin]; o != nil {
			cuts = o.spans
		}
		if rest := subtract(h.spans, cuts); len(rest) > 0 {
			*out.history(origin) = history{spans: rest, server: h.server}
		}
	}
	return out
}

func subtract(spans, cuts []span) []span {
	var rest []span
	for _, s := range spans {
		for len(cuts) > 0 && cuts[0].last < s.first {
			cuts = cuts[1:]
		}
		whollyCut := false
		for _, cut := range cuts {
			if cut.first > s.last {
				break
			}
			if cut.first > s.first {
				rest = append(rest, span{s.first, cut.first - 1})
			}
			if whollyCut = cut.last >= s.last; whollyCut {
				break
			}
			s.first = cut.last + 1
		}
		if !whollyCut {
			rest = append(rest, s)
		}
	}
	return rest
}

// Union returns the transactions that are in either set.
func (s Set) Union(other Set) Set {
	out := s.Clone()
	for origin, o := range other.origins {
		h := out.history(origin)
		if len(h.spans) == 0 || o.last() > h.last() {
			h.server = o.server
		}
		for _, sp := range o.spans {
			h.add(sp)
		}
	}
	return out
}

// Clone returns a copy that shares nothing with s.
func (s Set) Clone() Set { return s.Minus(Set{}) }

// IsEmpty reports whether the set holds no transaction.
func (s Set) IsEmpty() bool { return len(s.origins) == 0 }

// MariaDB reports whether the set holds GTIDs in MariaDB's form.
func (s Set) MariaDB() bool { return s.has(true) }

func (s Set) has(domain bool) bool {
	for origin := range s.origins {
		if isDomain(origin) == domain {
			return true
		}
	}
	return false
}

// Count returns the number of transactions.
func (s Set) Count() uint64 {
	var n uint64
	for _, h := range s.origins {
		for _, sp := range h.spans {
			n += sp.last - sp.first + 1
		}
	}
	return n
}

// Last returns the highest GTID of an origin, or the zero GTID.
func (s Set) Last(origin string) GTID {
	h := s.origins[origin]
	if h == nil {
		return GTID{}
	}
	return GTID{Origin: origin, Server: h.server, Seq: h.last()}
}

// Origins lists the set's origins in order.
func (s Set) Origins() []string { return slices.Sorted(maps.Keys(s.origins)) }

// String prints the set as its server does, without line breaks.
func (s Set) String() string {
	var b []byte
	uuid := ""
	for _, origin := range s.Origins() {
		if uuid != "" && strings.HasPrefix(origin, uuid) {
			b = s.origins[origin].appendSpans(append(b, origin[uuidLen:]...))
			continue
		}
		if len(b) > 0 {
			b = append(b, ',')
		}
		if isDomain(origin) {
			b = s.Last(origin).Append(b)
			continue
		}
		uuid = origin[:uuidLen]
		b = s.origins[origin].appendSpans(append(b, origin...))
	}
	return string(b)
}

// Ranges is String for the result of Minus: it also shows where a MariaDB domain's transactions begin.
func (s Set) Ranges() string {
	if !s.MariaDB() {
		return s.String()
	}
	var parts []string
	for _, origin := range s.Origins() {
		parts = append(parts, string(s.origins[origin].appendSpans([]byte("domain "+origin))))
	}
	return strings.Join(parts, ", ")
}

func (h *history) appendSpans(b []byte) []byte {
	for _, sp := range h.spans {
		b = strconv.AppendUint(append(b, ':'), sp.first, 10)
		if sp.last > sp.first {
			b = strconv.AppendUint(append(b, '-'), sp.last, 10)
		}
	}
	return b
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
