package history

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// lateAfter is the lag from which binlogd counts as behind.
const lateAfter = 5 * time.Second

type remarks []api.Remark

func (r *remarks) addf(code, format string, args ...any) {
	*r = append(*r, api.Remark{Code: code, Text: fmt.Sprintf(format, args...)})
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s *search) report(t *Tracker, found *changes, e evidence) api.RowHistory {
	h := api.RowHistory{
		Env: s.Env, DB: s.Table.DB, Table: s.Table.Table, KeyColumns: []string{},
		Found: t.tally.found, Changes: found.list, Earlier: found.earlier, Read: s.read,
	}
	if t.key != nil {
		h.KeyColumns = t.key.columns
	}
	if e.durablesErr == nil {
		for i, c := range h.Changes {
			h.Changes[i].Consumers = deliveries(e.durables, s.Table, c)
		}
	}
	// A row's latest change can be missing although it has a history, so what stops changes is said either way.
	reasons := remarks{}
	s.explainSettings(&reasons, t, e)
	notes := append(t.Notes(), s.notes(e)...)
	switch isKnown := s.explainState(&reasons, e); {
	case isKnown:
	case h.Found:
		notes = append(notes, s.unconfirmed())
	default:
		reasons = append(reasons, s.unconfirmed())
	}
	if !h.Found {
		s.explainNone(&reasons, t, e)
	}
	h.Reasons, h.Notes = reasons, notes
	return h
}

func (s *search) name() string { return filter.Quote(s.Table.DB, s.Table.Table) }

// explainSettings goes by the leader's settings, as the last record has them.
func (s *search) explainSettings(r *remarks, t *Tracker, e evidence) {
	if e.record == nil {
		return
	}
	settings := cmp.Or(e.record.Drift.Toward, e.record.Drift.Settings)
	if settings == nil {
		return
	}
	c, db, table := shape.Recorded(*settings), s.Table.DB, s.Table.Table
	// A server that ignores the case of names publishes a table that only the folded patterns select.
	fold := s.hasEvents && !c.Tables.Match(db, table)
	selection := c.Tables
	if fold {
		selection = selection.Fold()
	}
	if !selection.Match(db, table) {
		r.addf("unselected", "%s is not selected: tables.include and tables.exclude give %s.", s.name(), c.Tables)
		return
	}
	names := func(patterns []filter.Member, name string) bool {
		return slices.ContainsFunc(patterns, func(p filter.Member) bool { return p.MatchTable(db, table, fold) && p.MatchName(name) })
	}
	if ops := slices.DeleteFunc(config.Operations(), func(op string) bool { return !names(c.Shape.OmitOps, op) }); len(ops) > 0 {
		r.addf("omitted", "shape.omit_ops leaves out these operations on %s: %s.", s.name(), strings.Join(ops, ", "))
	}
	if t.tally.found || t.key == nil {
		return
	}
	for i, column := range t.key.columns {
		hashed := isHash.Match(t.sample.Get(column)) && settings.HashKey != "" && !isHash.MatchString(`"`+t.key.given[i]+`"`)
		switch {
		case names(c.Shape.Mask, column):
			r.addf("masked", "The column %s is masked, so no row can be found by it.", column)
		case hashed && s.HashKey == nil:
			r.addf("hashed", "The column %s is hashed. Give the hash, or set shape.hash_key to give the value in clear.", column)
		case hashed && shape.KeyDigest(s.HashKey) != settings.HashKey:
			r.addf("hashed", "The column %s is hashed, and your shape.hash_key is not the one that binlogd has.", column)
		case hashed:
			r.addf("hashed", "The column %s is hashed, so a text must be given exactly as it is stored, in case too.", column)
		}
	}
}

var isHash = regexp.MustCompile(`^"[0-9a-f]{64}"$`)

// explainState says why binlogd is not passing changes on, if it is not. It returns false if that is not known.
func (s *search) explainState(r *remarks, e evidence) (isKnown bool) {
	if status := e.status; status != nil {
		lag := time.Duration(status.LagSeconds * float64(time.Second)).Round(time.Second)
		switch state := status.EnvState; {
		case status.Disconnect != nil:
			explainDisconnect(r, status.Disconnect)
		case state == api.Halted:
			r.addf("halted", "binlogd has been halted since %s: %s", stamp(status.Since), status.Error)
		case !state.Publishes():
			r.addf("stopped", "binlogd is not streaming: it has been %s since %s. %s", state, stamp(status.Since), status.Error)
		case state == api.Behind || lag >= lateAfter:
			r.addf("behind", "binlogd is %s behind the source.", lag)
		}
		return true
	}
	rec := e.record
	if rec == nil {
		return false
	}
	switch d := rec.Control.Disconnected(time.Now()); {
	case d != nil:
		explainDisconnect(r, d)
	case !rec.AsOf.IsZero() && rec.Time.Sub(rec.AsOf) >= lateAfter:
		r.addf("behind", "At its last record, at %s, binlogd had published the commits up to %s. binlogd status shows whether it has caught up.",
			stamp(rec.Time), stamp(rec.AsOf))
	default:
		return false
	}
	return true
}

func (s *search) unconfirmed() api.Remark {
	last := s.stream.CachedInfo().State.LastTime
	return api.Remark{Code: "unconfirmed", Text: fmt.Sprintf(
		"binlogd last wrote to the stream at %s, %s ago. Either the source has had nothing for it since, or it is halted "+
			"or down: binlogd status shows which.", stamp(last), max(time.Since(last), 0).Round(time.Second))}
}

func explainDisconnect(r *remarks, d *api.Disconnect) {
	text := fmt.Sprintf("binlogd has been disconnected since %s, by %s", stamp(d.Since), d.By)
	if d.Until != nil {
		text += ", until " + stamp(*d.Until)
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	r.addf("disconnected", "%s.", text)
}

// explainNone says what was searched, and what lies outside it.
func (s *search) explainNone(r *remarks, t *Tracker, e evidence) {
	switch {
	case !s.hasEvents && len(e.near) > 0:
		r.addf("no_events", "The stream has no row of %s at all. Did you mean %s?", s.name(), strings.Join(e.near, " or "))
	case !s.hasEvents:
		r.addf("no_events", "The stream has no row of %s at all.", s.name())
	case t.sample != nil:
		r.addf("no_match", "None of %s of %s has %s. One of them has %.200s.", count(s.searched, "message"), s.name(), t.key, t.sample.JSON())
	}
	if !s.Since.IsZero() {
		r.addf("window", "What was stored before %s was not searched.", stamp(s.Since))
	}
	if !s.Until.IsZero() {
		r.addf("window", "What was committed after %s was not searched.", stamp(s.Until))
	}
	if t.tally.cascades > 0 {
		r.addf("cascades", "A foreign key changed rows of the table without events, in %s on other columns than the key. "+
			"binlogd tail --notices prints them.", count(t.tally.cascades, "cascade"))
	}
	info := s.stream.CachedInfo()
	switch state := info.State; {
	case state.Msgs == 0 && state.LastSeq > 0:
		r.addf("expired", "The stream is empty: all of its %s have expired or were purged.", count(state.LastSeq, "message"))
	case !s.Since.IsZero() && s.Since.After(state.FirstTime):
	case state.FirstSeq > 1:
		r.addf("expired", "The stream reaches back only to %s. The %s before that have expired or were purged.%s",
			stamp(state.FirstTime), count(state.FirstSeq-1, "message"), losses(e.durables))
	default:
		r.addf("began", "The stream began at %s. A row that binlogd has not seen change has no event, unless a snapshot reads it.",
			stamp(info.Created))
	}
	if n := info.State.NumDeleted; n > 0 {
		r.addf("deleted", "The stream lacks %s that someone deleted from its middle.", count(uint64(n), "message"))
	}
}

func losses(durables []durable) (text string) {
	for _, d := range durables {
		if gap := d.gap(); gap != nil {
			text += fmt.Sprintf(" The consumer %s had not read those from %d to %d.", d.Name, gap.First, gap.Last)
		}
	}
	return text
}

// Notes says what the tracker has assumed so far, and what it could not decide.
func (t *Tracker) Notes() []api.Remark {
	r, n := remarks{}, t.tally
	if t.key != nil && t.key.guessed {
		r.addf("key_guessed", "Debezium's format does not name the key, so it was taken to be (%s). If it is another, give column=value.",
			strings.Join(t.key.columns, ", "))
	}
	if t.key == nil && t.misfit != nil {
		r.addf("misfit", "So far, %v.", t.misfit)
	}
	if n.resembled {
		r.addf("case", "A key differs from the one given in case, accents or trailing spaces. Under most collations it is the same.")
	}
	if n.unread > 0 {
		r.addf("objects", "The rows of %s could not be read from the object store: %v.", count(n.unread, "large event"), n.unreadErr)
	}
	if n.blind > 0 && t.key != nil {
		r.addf("other_key", "Passed over: %s with another key than (%s), or without all of it.",
			count(n.blind, "message"), strings.Join(t.key.columns, ", "))
	}
	if n.found && n.cascades > 0 {
		r.addf("cascades", "Not listed: %s on other columns than the key, while the row's values were unknown.", count(n.cascades, "cascade"))
	}
	if n.abandoned > 0 {
		r.addf("abandoned", "So many rows have had this key that %d of them were not followed to the end.", n.abandoned)
	}
	if n.malformed > 0 {
		r.addf("malformed", "Passed over: %s that binlogd did not write.", count(n.malformed, "message"))
	}
	return r
}

func (s *search) notes(e evidence) (r remarks) {
	if s.expired > 0 {
		r.addf("expired", "At least %s of the table left the stream during the search, so the history may lack some.",
			count(s.expired, "message"))
	}
	if s.untraced {
		r.addf("untraced", "The row has had more earlier keys than one search follows. Search for the oldest that is shown.")
	}
	if e.durablesErr != nil {
		r.addf("consumers", "The consumers could not be listed: %v. The login needs $JS.API.CONSUMER.LIST.%s.",
			e.durablesErr, s.stream.CachedInfo().Config.Name)
	}
	if e.recordErr != nil {
		r.addf("record", "binlogd's last record could not be read, so its settings are unknown: %v.", e.recordErr)
	} else if e.record == nil || e.record.Drift.Settings == nil {
		r.addf("record", "The stream has no record of binlogd's settings, so it is unknown whether they leave changes out.")
	}
	if e.statusErr != nil {
		r.addf("status", "No replica gave its status: %v.", e.statusErr)
	}
	return r
}
