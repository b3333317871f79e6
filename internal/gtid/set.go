package gtid

import (
	"cmp"
	"fmt"
	"iter"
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
// number, so there a set has no holes. Nor has one of the File flavour.
//
// A server can have thousands of origins, of which only a few still grow. The
// others lie in a base that clones share, so Add, Contains and Clone do not
// cost more with the size of the set.
type Set struct {
	flavour Flavour
	// base is never changed. An origin in recent hides the same one in base.
	base, recent map[string]*history
}

// A set may hold minRecent origins outside its base, and one more for every basePerRecent inside it.
// So the larger a base, the more changes share the cost of making a new one.
const minRecent, basePerRecent = 16, 16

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

func (h *history) clone() *history { return &history{spans: slices.Clone(h.spans), server: h.server} }

// find returns an origin's history, or nil. It must not be changed.
func (s Set) find(origin string) *history {
	if h := s.recent[origin]; h != nil {
		return h
	}
	return s.base[origin]
}

// all yields each origin's history, in no order.
func (s Set) all() iter.Seq2[string, *history] {
	return func(yield func(string, *history) bool) {
		for origin, h := range s.recent {
			if !yield(origin, h) {
				return
			}
		}
		for origin, h := range s.base {
			if s.recent[origin] == nil && !yield(origin, h) {
				return
			}
		}
	}
}

// history returns an origin's history for the caller to change.
func (s *Set) history(origin string) *history {
	h := s.recent[origin]
	if h != nil {
		return h
	}
	h = &history{}
	if shared := s.base[origin]; shared != nil {
		h = shared.clone()
	}
	if s.recent == nil {
		s.recent = map[string]*history{}
	}
	s.recent[origin] = h
	return h
}

// rebased returns the same set with few enough recent origins. s must not be changed afterwards.
func (s Set) rebased() Set {
	switch {
	case len(s.recent) <= minRecent+len(s.base)/basePerRecent:
		return s
	case s.base == nil:
		return Set{flavour: s.flavour, base: s.recent}
	}
	return Set{flavour: s.flavour, base: maps.Collect(s.all())}
}

// Add puts g in the set. On MariaDB it makes g the position of its domain,
// even if that is a step back: the server resumes after exactly that GTID.
// In the File flavour it adds all before g too.
func (s *Set) Add(g GTID) {
	*s = s.rebased()
	s.flavour = g.Flavour
	h := s.history(g.Origin)
	if g.Flavour == MariaDB {
		h.spans, h.server = append(h.spans[:0], span{1, g.Seq}), g.Server
		return
	}
	if g.Flavour == File {
		h.add(span{1, g.Seq})
		return
	}
	h.add(span{g.Seq, g.Seq})
}

// Contains reports whether g is in the set.
func (s Set) Contains(g GTID) bool {
	h := s.find(g.Origin)
	return h != nil && h.covers(span{g.Seq, g.Seq})
}

// Covers reports whether all of other is in the set.
func (s Set) Covers(other Set) bool {
	for origin, o := range other.all() {
		h := s.find(origin)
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

// Minus returns the transactions of s that other lacks. On MariaDB and in the File flavour the result
// is for counting and showing only: it is no position to read from.
func (s Set) Minus(other Set) Set {
	var out Set
	for origin, h := range s.all() {
		var cuts []span
		if o := other.find(origin); o != nil {
			cuts = o.spans
		}
		if rest := subtract(h.spans, cuts); len(rest) > 0 {
			out.flavour = s.flavour
			*out.history(origin) = history{spans: rest, server: h.server}
		}
	}
	return out.rebased()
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
			whollyCut = cut.last >= s.last
			if whollyCut {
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
	out.flavour = cmp.Or(s.flavour, other.flavour)
	for origin, o := range other.all() {
		h := out.history(origin)
		if len(h.spans) == 0 || o.last() > h.last() {
			h.server = o.server
		}
		for _, sp := range o.spans {
			h.add(sp)
		}
	}
	return out.rebased()
}

// Clone returns a copy that changes independently.
func (s Set) Clone() Set {
	out := Set{flavour: s.flavour, base: s.base, recent: maps.Clone(s.recent)}
	for origin, h := range out.recent {
		out.recent[origin] = h.clone()
	}
	return out
}

// Without returns a copy that has nothing of an origin.
func (s Set) Without(origin string) Set {
	var cut Set
	if h := s.find(origin); h != nil {
		*cut.history(origin) = *h
	}
	return s.Minus(cut)
}

// IsEmpty reports whether the set holds no transaction.
func (s Set) IsEmpty() bool { return len(s.base) == 0 && len(s.recent) == 0 }

// Flavour says how the set names transactions. It is zero for the empty set.
func (s Set) Flavour() Flavour { return s.flavour }

// Count returns the number of transactions. It is zero in the File flavour, whose offsets do not tell.
func (s Set) Count() uint64 {
	var n uint64
	for origin := range s.all() {
		n += s.CountOf(origin)
	}
	return n
}

// CountOf returns the number of an origin's transactions.
func (s Set) CountOf(origin string) uint64 {
	var n uint64
	if h := s.find(origin); h != nil && s.flavour != File {
		for _, sp := range h.spans {
			n += sp.last - sp.first + 1
		}
	}
	return n
}

// Last returns the highest GTID of an origin, or the zero GTID.
func (s Set) Last(origin string) GTID {
	h := s.find(origin)
	if h == nil {
		return GTID{}
	}
	return GTID{Flavour: s.flavour, Origin: origin, Server: h.server, Seq: h.last()}
}

// First returns the lowest GTID of an origin, or the zero GTID.
func (s Set) First(origin string) GTID {
	h := s.find(origin)
	if h == nil {
		return GTID{}
	}
	return GTID{Flavour: s.flavour, Origin: origin, Server: h.server, Seq: h.spans[0].first}
}

// Origins lists the set's origins in order.
func (s Set) Origins() []string {
	origins := make([]string, 0, len(s.base)+len(s.recent))
	for origin := range s.all() {
		origins = append(origins, origin)
	}
	slices.Sort(origins)
	return origins
}

// String prints the set as its server does, without line breaks.
func (s Set) String() string {
	if s.flavour == File {
		return s.end().endText()
	}
	var b []byte
	uuid := ""
	for _, origin := range s.Origins() {
		if uuid != "" && strings.HasPrefix(origin, uuid) {
			b = s.find(origin).appendSpans(append(b, origin[uuidLen:]...))
			continue
		}
		if len(b) > 0 {
			b = append(b, ',')
		}
		if s.flavour == MariaDB {
			b = s.Last(origin).Append(b)
			continue
		}
		uuid = origin[:uuidLen]
		b = s.find(origin).appendSpans(append(b, origin...))
	}
	return string(b)
}

// Ranges is String for the result of Minus: it also shows where a MariaDB domain's transactions begin.
func (s Set) Ranges() string {
	if s.flavour == File {
		return s.fileRanges()
	}
	if s.flavour != MariaDB {
		return s.String()
	}
	var parts []string
	for _, origin := range s.Origins() {
		parts = append(parts, string(s.find(origin).appendSpans([]byte("domain "+origin))))
	}
	return strings.Join(parts, ", ")
}

// Brief is Ranges for a message. It cuts a long set short.
func (s Set) Brief() string {
	const most = 400
	text := s.Ranges()
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s…, %d transactions in all", text[:most], s.Count())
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
