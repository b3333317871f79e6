package history

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/pkg/event"
)

// mostRows bounds the rows that are followed at once. There are many only if row after row passes through the key.
const mostRows = 100

// Tracker picks out of a table's messages those that concern the rows with one key. It follows a row on to its later keys.
type Tracker struct {
	js      jetstream.JetStream
	args    []string
	hashKey []byte
	// keyColumns returns the key of a table whose events do not name it, or nil.
	keyColumns func(context.Context) []string

	// key is nil until a row has shown columns that fit. recheck is set while they may have changed.
	key     *key
	recheck bool
	// misfit is set while the table has a key that the values do not fit.
	misfit error
	// wrongKey means that this is not just for the columns that an insert can lack.
	wrongKey bool
	// debezium is set once an event was in that format, and mixed once a backfill or a cascade has had values in binlogd's.
	debezium, mixed bool
	// sample is the last key that was parsed, of any row.
	sample feed.Row

	rows []*row
	// absent means that the stream has shown that there is no such row, unless rows has one.
	absent bool
	// entrances say where rows that will get the key are first seen. With only set, no other row is taken.
	entrances []mark
	only      bool

	// half is the first message of an update that is published as a delete and an insert, and halfRow its row if that is followed.
	half    feed.Message
	halfRow *row
	// outside holds the snapshots whose range does not have the key.
	outside []string
	// arrival is the last cascade that may have given the key to a row that was not followed.
	arrival *arrival

	tally tally
}

// tally counts what a tracker has seen, and what it could not decide.
type tally struct {
	found, resembled                      bool
	abandoned, malformed, cascades, blind uint64
	unread                                uint64
	unreadErr                             error
}

// A mark is a key at one place in the stream.
type mark struct {
	key      feed.Row
	sequence uint64
}

// row is one row, from when it is first seen until it is deleted.
type row struct {
	// number is 0 until the row is in a history.
	number int
	key    feed.Row
	// values holds the last known value of each column that is short enough for a foreign key.
	values    map[string]string
	partition int
	first     mark
	// origin is the key that it had before first, if that was a change of its key.
	origin *mark
}

// Hit is a message that concerns a row.
type Hit struct {
	feed.Entry
	row *row
	// image is the row of a backfill.
	image               feed.Row
	key, oldKey, newKey feed.Row
}

// NewTracker takes the values of the key, as in [Query].
func NewTracker(js jetstream.JetStream, values []string, hashKey []byte) *Tracker {
	return &Tracker{js: js, args: expand(values), hashKey: hashKey, keyColumns: func(context.Context) []string { return nil }}
}

// Misfit returns a [KeyError] if the table has shown a key that the values do not fit, and none that they do.
func (t *Tracker) Misfit() error {
	if t.key == nil && t.wrongKey {
		return t.misfit
	}
	return nil
}

// Take is given each of the table's messages in order. It returns a hit for each row that the message concerns.
func (t *Tracker) Take(ctx context.Context, m feed.Message) []Hit {
	if strings.HasSuffix(m.ID, ".1") && isRowSubject(m.Subject) {
		t.half, t.halfRow = m, nil
	}
	if !t.mayConcern(m) {
		return nil
	}
	e, ok := t.parse(ctx, m)
	switch op := e.Event.Op; {
	case !ok:
		return nil
	case e.Notice != nil:
		return t.takeNotice(e)
	case op == event.DDL || op == event.Truncate:
		return t.takeStatement(e)
	case !t.learn(ctx, e):
		return nil
	case e.Backfill != nil:
		return t.takeBackfill(e)
	}
	return t.takeChange(ctx, e)
}

// isRowSubject avoids parsing the subject, which would take longer than all else that most messages need.
func isRowSubject(subject string) bool {
	if rest, own := strings.CutPrefix(subject, "binlogd."); own {
		_, rest, _ = strings.Cut(rest, ".")
		return strings.HasPrefix(rest, event.BackfillOp)
	}
	subject = strings.TrimRight(subject, ".0123456789")
	return !strings.HasSuffix(subject, event.DDL) && !strings.HasSuffix(subject, event.Truncate)
}

// mayConcern looks only at a message's bytes.
func (t *Tracker) mayConcern(m feed.Message) bool {
	if t.key == nil || t.recheck || t.halfRow != nil || !isRowSubject(m.Subject) {
		return true
	}
	// A pointer has no more than the new key, and may lack that. The search for "object" begins at its rarest letter.
	if bytes.Contains(m.Body, []byte(`ject":{"bucket":`)) &&
		(strings.Contains(m.Subject, "."+event.Update) || !bytes.Contains(m.Body, []byte(`,"key":{`))) {
		return true
	}
	return t.key.mayHold(m.Body, func(i int, raw []byte) bool {
		if !t.only && t.key.values[i].resembles(raw) {
			return true
		}
		has := func(key feed.Row) bool { return i < len(key) && t.same(key[i].Value, raw) }
		return slices.ContainsFunc(t.rows, func(r *row) bool { return has(r.key) }) ||
			slices.ContainsFunc(t.entrances, func(at mark) bool { return has(at.key) })
	})
}

// same compares two values. Notices and backfills are in binlogd's format even among Debezium's events.
func (t *Tracker) same(a, b []byte) bool {
	x, y := unquote(a), unquote(b)
	if bytes.Equal(x, y) {
		return (string(a) == "null") == (string(b) == "null")
	}
	return t.debezium && t.mixed && (sameAcrossFormats(string(x), string(y)) || sameAcrossFormats(string(y), string(x)))
}

func (t *Tracker) sameKey(a, b feed.Row) bool {
	return a != nil && slices.EqualFunc(a, b, func(x, y feed.Column) bool { return t.same(x.Value, y.Value) })
}

// parse reports false for a message that is no event. One whose object is gone still has its key.
func (t *Tracker) parse(ctx context.Context, m feed.Message) (feed.Entry, bool) {
	e, err := feed.Parse(m)
	if err != nil {
		t.tally.malformed++
		return e, false
	}
	t.debezium = t.debezium || e.Debezium
	t.mixed = t.mixed || e.Backfill != nil || e.Notice != nil && e.Notice.Where != nil
	// Without the permission, every further attempt would take as long to fail.
	if errors.Is(t.tally.unreadErr, context.DeadlineExceeded) && e.Event.Object != nil {
		t.tally.unread++
		return e, true
	}
	e, err = e.Whole(ctx, t.js)
	if err != nil {
		t.tally.unread++
		t.tally.unreadErr = err
	}
	return e, true
}

// learn matches the values to the columns that an entry shows. It reports whether they fit.
func (t *Tracker) learn(ctx context.Context, e feed.Entry) bool {
	l := layout{table: filter.Quote(e.Event.DB, e.Event.Table), key: feed.ParseRow(e.Event.Key).Names(), keyUnknown: e.Debezium}
	switch {
	case e.Backfill != nil && len(e.Backfill.Rows) > 0:
		l.key, l.columns = e.Backfill.KeyColumns, feed.ParseRow(e.Backfill.Rows[0]).Names()
	case e.Event.Object != nil && len(l.key) == 0:
		return false
	case e.Debezium:
		l.key = t.keyColumns(ctx)
	}
	partial := e.Event.Op == event.Insert && e.Event.Key != nil && (len(l.key) == 0 || t.key != nil && len(l.key) < len(t.key.columns))
	if partial && (len(l.key) == 0 || !t.recheck) {
		t.tally.blind++ // under binlog_row_image = MINIMAL, it left a column of the key to its default
		return false
	}
	if t.key != nil && !t.recheck && t.fits(l, e) {
		return true
	}
	if l.columns == nil {
		l.columns = feed.ParseRow(e.Event.Before).Names()
	}
	if len(l.columns) == 0 {
		l.columns = feed.ParseRow(e.Event.After).Names()
	}
	return t.bind(l, e.Event.Op != event.Insert || len(l.key) >= len(t.args))
}

// fits reports whether the key is still the table's, as far as an entry shows.
func (t *Tracker) fits(l layout, e feed.Entry) bool {
	if len(l.key) == 0 {
		return t.key.unique == l.keyUnknown || e.Backfill != nil && t.debezium
	}
	return sameNames(l.key, t.key.columns)
}

func (t *Tracker) bind(l layout, whole bool) bool {
	k, err := l.bind(t.args, t.hashKey)
	if err != nil {
		t.misfit, t.recheck = err, true
		t.wrongKey = t.wrongKey || whole
		t.tally.blind++
		return false
	}
	t.key, t.misfit, t.recheck = k, nil, false
	// A row keeps its values when the table gets another key.
	for _, r := range t.rows {
		if key := k.of(r.image()); key != nil {
			r.key = key
		}
	}
	return true
}
