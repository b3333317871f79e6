package definitions

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
)

// ahead is what is known of the statements in the binlog that the run has yet to read. It is a [binlog.Follower].
type ahead struct {
	// scanned holds the transactions up to where the last look ended.
	scanned gtid.Set
	// last holds the last statement that touches each name, and dropped the last that drops each database.
	last    map[schema.Name]loggedStatement
	dropped map[schema.Name]loggedStatement
	// ensured holds the last CREATE … IF NOT EXISTS of each name. Many applications run those whenever they start. They change
	// nothing that exists, so they do not count as touches.
	ensured map[schema.Name]loggedStatement
	// rekeyed holds the last statement that changes only a table's foreign keys, which is no touch either.
	rekeyed map[schema.Name]loggedStatement
}

// lookAhead reads the binlog after the transactions in read, up to its present end. It reports whether there was none.
// One look serves many tables, so even once found reports true it goes on for a while. found may be nil.
func (c *catalogue) lookAhead(ctx context.Context, read gtid.Set, found func() bool) (idle bool, err error) {
	const atLeast = 2 * time.Second
	a := &c.ahead
	a.forget(read)
	cfg := c.reader
	cfg.Start = position.Position{Done: a.scanned.Clone(), Retired: cfg.Start.Retired}
	cfg.Follower = a
	began := time.Now()
	err = c.server.LookAhead(ctx, c.cfg.Source, cfg, func() bool { return found != nil && found() && time.Since(began) > atLeast })
	return read.Covers(a.scanned), err
}

// forget drops what the run has read itself.
func (a *ahead) forget(read gtid.Set) {
	if a.last == nil {
		a.last = map[schema.Name]loggedStatement{}
		a.dropped = map[schema.Name]loggedStatement{}
		a.ensured = map[schema.Name]loggedStatement{}
		a.rekeyed = map[schema.Name]loggedStatement{}
	}
	isRead := func(_ schema.Name, s loggedStatement) bool { return read.Contains(s.transaction) }
	maps.DeleteFunc(a.last, isRead)
	maps.DeleteFunc(a.dropped, isRead)
	maps.DeleteFunc(a.ensured, isRead)
	maps.DeleteFunc(a.rekeyed, isRead)
	a.scanned = read.Union(a.scanned)
}

// touches returns a statement after the transactions in read that may change a definition.
func (a *ahead) touches(name schema.Name, read gtid.Set) (loggedStatement, bool) {
	if s, ok := a.last[name]; ok && !read.Contains(s.transaction) {
		return s, true
	}
	s, ok := a.dropped[schema.Name{DB: name.DB}]
	return s, ok && !read.Contains(s.transaction)
}

func (a *ahead) Follow(g gtid.GTID, sql string, in schema.Session) error {
	touches := schema.Touches(sql, in)
	if len(touches) == 0 {
		return nil
	}
	s := newLoggedStatement(g, sql, in)
	for _, touch := range touches {
		// A name can be a part of a long statement, which must not be kept alive.
		name := schema.Name{DB: strings.Clone(touch.Name.DB), Name: strings.Clone(touch.Name.Name)}
		switch {
		case touch.IfAbsent:
			a.ensured[name] = s
		case touch.ForeignKeys:
			a.rekeyed[name] = s
		default:
			a.last[name] = s
		}
		if touch.Tables {
			a.dropped[name] = s
		}
	}
	return nil
}

func (a *ahead) Pass(g gtid.GTID) {
	if !a.scanned.Contains(g) {
		a.scanned.Add(g)
	}
}

// loggedStatement names a statement in a message.
type loggedStatement struct {
	transaction gtid.GTID
	text        string
}

// newLoggedStatement leaves out comments, strings and all numbers but lengths, which can hold a password or a column's default.
func newLoggedStatement(g gtid.GTID, sql string, in schema.Session) loggedStatement {
	var text strings.Builder
	lexer := statement.NewLexer(sql, in.Mode())
	var last statement.Token
	for t := lexer.Next(); t.Kind != statement.End && text.Len() <= longestText; last, t = t, lexer.Next() {
		if text.Len() > 0 && !last.Is("(", ".") && !t.Is(",", "(", ")", ".") {
			text.WriteByte(' ')
		}
		switch {
		case t.Kind == statement.Quoted:
			text.WriteString(schema.QuoteName(t.Text))
		case t.Kind == statement.Literal, t.IsNumber() && (len(t.Text) > len("65535") || !last.Is("(", ",")):
			text.WriteString("'…'")
		default:
			text.WriteString(t.Text)
		}
	}
	return loggedStatement{transaction: g, text: clip(text.String())}
}

func (s loggedStatement) String() string {
	return fmt.Sprintf("%q (transaction %s)", s.text, s.transaction)
}

const longestText = 240

func clip(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "…"
}
