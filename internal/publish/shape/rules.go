package shape

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Rules applies the settings under shape, and what has been learnt from DDL. It never changes, so it may be shared.
//
// It ignores the case of names on any server, since hiding too much does less harm than hiding too little.
type Rules struct {
	config.Shape
	native   bool
	selected filter.Filter
	hiding   []filter.Member

	links *record.Links
	// byTable and byOrigin index the links by the tables at their two ends.
	byTable, byOrigin map[tableKey][]record.Link
	// dormant indexes the dormant links instead, by their table.
	dormant map[tableKey][]record.Link
}

// isDormant reports whether a link hides nothing, and only notes something under its origin's name. For a column, that is a
// visible one beside it from which it is computed, and which is perhaps hidden under the table's next name. For a table, it is
// the digest of a statement that has filled it.
func isDormant(l record.Link) bool { return l.Origin.DB == "" && l.Origin.Name != "" }

type tableKey struct{ db, name string }

func keyOf(c record.Column) tableKey {
	return tableKey{strings.ToLower(c.DB), strings.ToLower(c.Table)}
}

// NewRules takes the links of a record, which may be nil.
func NewRules(c config.Config, links *record.Links) *Rules {
	r := Rules{Shape: c.Shape, native: c.NATS.MariaDBNativeTypes, selected: c.Tables, hiding: c.Shape.Hiding()}
	return r.with(links)
}

func (r Rules) with(links *record.Links) *Rules {
	r.links = links
	r.byTable, r.byOrigin, r.dormant = map[tableKey][]record.Link{}, map[tableKey][]record.Link{}, map[tableKey][]record.Link{}
	for _, l := range links.List() {
		r.index(l)
	}
	return &r
}

func (r *Rules) index(l record.Link) {
	if isDormant(l) {
		r.dormant[keyOf(l.Column)] = append(r.dormant[keyOf(l.Column)], l)
		return
	}
	r.byTable[keyOf(l.Column)] = append(r.byTable[keyOf(l.Column)], l)
	r.byOrigin[keyOf(l.Origin)] = append(r.byOrigin[keyOf(l.Origin)], l)
}

// Links returns what must be stored for a successor.
func (r *Rules) Links() *record.Links { return r.links }

// HidesAny reports whether the settings hide any column.
func (r *Rules) HidesAny() bool { return len(r.hiding) > 0 }

func matches(patterns []filter.Member, c record.Column, fold bool) bool {
	return slices.ContainsFunc(patterns, func(p filter.Member) bool { return p.MatchName(c.Name) && p.MatchTable(c.DB, c.Table, fold) })
}

// Omits reports whether a table's events of one kind are left out.
// Set fold for a server that ignores the case of tables' names.
func (r *Rules) Omits(db, table string, op row.Op, fold bool) bool {
	return matches(r.OmitOps, record.Column{DB: db, Table: table, Name: op.String()}, fold)
}

// Hides reports whether the values of any of a table's columns must appear nowhere.
func (r *Rules) Hides(db, table string, columns ...string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return r.actionFor(record.Column{DB: db, Table: table, Name: name}) != keep })
}

// Fingerprints lets a server's fingerprints cover only what the rules of the moment publish whole.
func Fingerprints(server source.Server, rules func() *Rules) binlog.Fingerprints {
	return server.Fingerprints(func(db, table string) bool { return rules().publishesWhole(db, table, server.FoldsNames()) })
}

// Fingerprints is the function of that name for rules that stay as they are.
func (r *Rules) Fingerprints(server source.Server) binlog.Fingerprints {
	return Fingerprints(server, func() *Rules { return r })
}

// publishesWhole reports whether a table is selected, and nothing of it may be hidden. fold is as for Omits.
func (r *Rules) publishesWhole(db, table string, fold bool) bool {
	selected := r.selected
	if fold {
		selected = selected.Fold()
	}
	t := record.Column{DB: db, Table: table}
	return selected.Match(db, table) && !r.mayHide(t) && len(patternsOf(r.OmitOps, t)) == 0
}

// action is what happens to a column's values. A greater one hides more.
type action uint8

const (
	keep action = iota
	keyedHash
	mask
	omit
)

func (a action) String() string { return [...]string{"keep", "hash", "mask", "omit"}[a] }

func (r *Rules) byName(c record.Column) action {
	for i, patterns := range [][]filter.Member{r.Omit, r.Mask, r.Hash} {
		if matches(patterns, c, true) {
			return omit - action(i)
		}
	}
	return keep
}

func (r *Rules) actionFor(c record.Column) action {
	a := r.byName(c)
	for _, origin := range r.ancestors(c) {
		a = max(a, r.inherited(origin))
	}
	return a
}

// ancestors lists the other columns whose values c may hold. A zero one stands for any.
func (r *Rules) ancestors(c record.Column) []record.Column {
	if !r.HidesAny() || matches(r.Reveal, c, true) {
		return nil
	}
	namesakes := r.namesakes(c)
	origins := slices.Clone(namesakes[1:])
	// A migration's copy takes the place of its table, so it must show as much.
	if slices.ContainsFunc(origins, func(original record.Column) bool { return matches(r.Reveal, original, true) }) {
		return origins
	}
	for _, t := range namesakes {
		for _, l := range r.byTable[keyOf(t)] {
			if l.Name == "" && l.Origin.DB != "" {
				l.Origin.Name = c.Name
			}
			if l.Name == "" || strings.EqualFold(l.Name, c.Name) {
				origins = append(origins, l.Origin)
			}
		}
	}
	return origins
}

// inherited returns what happens to values that came from origin. If no pattern names that any more, one that names
// another of its descendants holds. So the settings can be brought up to date after a rename.
func (r *Rules) inherited(origin record.Column) action {
	if origin.DB == "" {
		return mask
	}
	a := r.byName(origin)
	if a != keep {
		return a
	}
	for _, l := range r.byOrigin[keyOf(origin)] {
		if l.Name == "" {
			l.Name = origin.Name
		} else if !strings.EqualFold(l.Origin.Name, origin.Name) {
			continue
		}
		a = max(a, r.byName(l.Column))
	}
	return a
}

// shadow matches the names that online migration tools give to their copy of a table, and to the table that it replaces.
// The first is for gh-ost, pt-online-schema-change and Spirit, and the second for LHM.
var shadow = regexp.MustCompile(`^(?i:(_+.+?)(?:_[0-9_]{14,})?_(?:gho|new|old|del)(?:_[0-9_]{14,})?|lhm(?:n|a[0-9_]{23,24})_(.+))$`)

// namesakes returns c, and the same column of each table that its own table may be a migration's copy of.
func (r *Rules) namesakes(c record.Column) []record.Column {
	const longestName = 64
	all := []record.Column{c}
	match := shadow.FindStringSubmatch(c.Table)
	if match == nil {
		return all
	}
	add := func(table string) { all = append(all, record.Column{DB: c.DB, Table: table, Name: c.Name}) }
	if match[2] != "" {
		add(match[2])
	}
	base := match[1]
	for strings.HasPrefix(base, "_") { // a tool adds underscores until the name is free
		base = base[1:]
		add(base)
	}
	if utf8.RuneCountInString(c.Table) < longestName {
		return all
	}
	for _, p := range r.hiding { // the tool has cut the table's name short
		if _, table, _ := p.Names(); strings.HasPrefix(strings.ToLower(table), strings.ToLower(base)) {
			add(table)
		}
	}
	return all
}

func patternsOf(patterns []filter.Member, table record.Column) []filter.Member {
	return slices.DeleteFunc(slices.Clone(patterns), func(p filter.Member) bool { return !p.MatchTable(table.DB, table.Table, true) })
}

// mayHide reports whether a table can have hidden columns, whatever its columns are.
func (r *Rules) mayHide(table record.Column) bool {
	return r.HidesAny() && slices.ContainsFunc(r.namesakes(table), func(t record.Column) bool {
		return len(r.byTable[keyOf(t)]) > 0 || len(patternsOf(r.hiding, t)) > 0
	})
}

// Descendants lists the columns of selected tables that are hidden only by descent, or hidden more for it.
func (r *Rules) Descendants() []api.HiddenColumn {
	list := []api.HiddenColumn{}
	selected := r.selected.Fold()
	for _, l := range r.links.List() {
		if l.Gone || isDormant(l) || !selected.Match(l.DB, l.Table) {
			continue
		}
		for _, l := range r.spellOut(l) {
			if a := r.inherited(l.Origin); a > r.byName(l.Column) && r.actionFor(l.Column) >= a {
				list = append(list, api.HiddenColumn{Column: columnText(l.Column), From: columnText(l.Origin), Action: a.String()})
			}
		}
	}
	slices.SortFunc(list, func(a, b api.HiddenColumn) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.From, b.From))
	})
	return slices.Compact(list)
}

// spellOut replaces a link between tables by one for each pattern's last name.
func (r *Rules) spellOut(l record.Link) []record.Link {
	if l.Name != "" {
		return []record.Link{l}
	}
	if l.Origin.DB == "" {
		l.Name = "*"
		return []record.Link{l}
	}
	var links []record.Link
	for _, p := range r.hiding {
		_, _, l.Name = p.Names()
		l.Origin.Name = l.Name
		links = append(links, l)
	}
	return links
}

// columnText writes a column as the settings take it.
func columnText(c record.Column) string {
	if c.DB == "" {
		return ""
	}
	return filter.Join(c.DB, c.Table, c.Name)
}
