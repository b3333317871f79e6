package definitions

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// follower checks the DDL reader and the catalogue after each step of a workload, so that a fault is reported with the
// statement that caused it. The binary would show only that some later event differs.
type follower struct {
	conn    *source.Conn
	server  schema.Server
	dialect row.Dialect
	tail    *tail
	// fromDDL has only followed statements. fromCatalogue has followed those since it last read a table from the catalogue.
	fromDDL, fromCatalogue *schema.State
	// maps holds the last table map of each table, since the last call of check.
	maps map[schema.Name][]byte
	// causes holds the logged statement that last changed each name, and its definition before that.
	causes map[schema.Name]string
}

func newFollower(t *testing.T, server *rig.MySQLServer) *follower {
	conn, err := source.Dial(t.Context(), config.Source{User: rig.User, Password: rig.Password, Timeout: rig.Patience}, server.Addr)
	check(t, err)
	t.Cleanup(conn.Close)
	s, err := conn.SchemaServer()
	check(t, err)
	cfg, err := conn.ReaderConfig()
	check(t, err)
	return &follower{
		conn: conn, server: s, dialect: cfg.Dialect.WrittenBy(server.Value(t, "SELECT VERSION()")), tail: newTail(t, server),
		fromDDL: schema.NewState(s), fromCatalogue: schema.NewState(s),
		maps: map[schema.Name][]byte{}, causes: map[schema.Name]string{},
	}
}

func (f *follower) catchUp(t *testing.T) {
	clear(f.maps)
	for _, e := range f.tail.events(t) {
		switch e[typeOffset] {
		case queryEvent:
			sql, in := parseQuery(t, e, f.server)
			for _, c := range f.fromDDL.Follow(sql, in) {
				f.causes[c.Name] = "It was last changed by, as logged:\n" + sql
				if before, _ := f.fromDDL.Get(c.Name); before.Table != nil {
					f.causes[c.Name] += "\nBefore that it was:\n" + before.Table.SQL(c.Name)
				}
				f.fromDDL.Apply(c)
			}
			for _, c := range f.fromCatalogue.Follow(sql, in) {
				f.fromCatalogue.Apply(c)
			}
		case tableMapEvent:
			body := e[headerSize+tableIDSize:]
			db, name, err := row.TableName(body)
			check(t, err)
			f.maps[schema.Name{DB: string(db), Name: string(name)}] = body
		}
	}
}

// check compares what is known of a table that has just been written to with its table map. After a fault it
// takes the catalogue's definition, so that each is reported once.
func (f *follower) check(t *testing.T, table event.Table) error {
	f.catchUp(t)
	name := schema.Name{DB: table.DB, Name: table.Table}
	listed, err := f.conn.Definition(f.server, name)
	check(t, err)
	followed, _ := f.fromDDL.Get(name)
	resumed, _ := f.fromCatalogue.Get(name)

	var faults []error
	if err := f.compare(followed, listed); err != nil {
		faults = append(faults, fmt.Errorf("from DDL: %w", err))
		f.fromDDL.Apply(listed)
	} else if err := f.compare(resumed, listed); err != nil && !strings.Contains(resumed.Unknown, implicitIndex) {
		faults = append(faults, fmt.Errorf("from the catalogue and then DDL: %w", err))
	}
	if inexact(listed) || unshowable(followed) {
		listed = followed
	} else if err := f.compare(listed, listed); err != nil {
		faults = append(faults, fmt.Errorf("from the catalogue: %w", err))
	}
	f.fromCatalogue.Apply(listed)
	if faults != nil {
		return fmt.Errorf("%w\n%s", errors.Join(faults...), f.causes[f.fromDDL.Key(name)])
	}
	return nil
}

// implicitIndex is part of the one reason for which a table from the catalogue may become unknown. The catalogue does not tell an
// index that was made for a foreign key from one that was declared, and only the former yields its name to a new key.
const implicitIndex = "whether the server had made the index"

// inexact reports whether a definition has labels that the catalogue cannot show.
func inexact(c schema.Change) bool {
	return c.Table != nil && slices.ContainsFunc(c.Table.Columns, func(column schema.Column) bool { return len(column.Inexact) > 0 })
}

// unshowable reports whether CONVERT TO has left a table with labels that are no text. The catalogue masks those, or cuts them short.
func unshowable(c schema.Change) bool {
	return c.Table != nil && slices.ContainsFunc(c.Table.Columns, func(column schema.Column) bool { return column.Bytes != nil })
}

func (f *follower) cutsLabels(t *testing.T, table event.Table) bool {
	f.catchUp(t)
	followed, _ := f.fromDDL.Get(schema.Name{DB: table.DB, Name: table.Table})
	return unshowable(followed)
}

// garbled reports whether a table has labels that SELECT cannot give as text: those that are none, empty ones of a SET,
// and those that CONVERT TO has emptied, so that different keys look the same.
func (f *follower) garbled(table event.Table) bool {
	c, _ := f.fromDDL.Get(schema.Name{DB: table.DB, Name: table.Table})
	return unshowable(c) || c.Table != nil && slices.ContainsFunc(c.Table.Columns, func(column schema.Column) bool {
		return slices.ContainsFunc(column.Labels, func(label schema.Label) bool {
			return !utf8.ValidString(string(label)) || label == "" && (column.Type == "set" || column.Garbled)
		})
	})
}

// compare holds a definition to the table's map if that has full metadata, and otherwise to the catalogue's definition.
func (f *follower) compare(c, listed schema.Change) error {
	if c.Table == nil {
		return fmt.Errorf("it is unknown: %q", c.Unknown)
	}
	if inexact(c) {
		return errors.New("it has a label that is not known for certain")
	}
	// A wrong name or order of keys shows only after a later statement.
	if listed.Table != nil && c.Table.GuessedName == "" && !slices.Equal(uniqueKeys(c.Table), uniqueKeys(listed.Table)) {
		return fmt.Errorf("its unique keys are %q, want %q", uniqueKeys(c.Table), uniqueKeys(listed.Table))
	}
	body := f.maps[f.fromDDL.Key(listed.Name)]
	if body == nil {
		return nil // the server has ignored every row
	}
	full, fullErr := row.ParseTableMap(body, f.dialect)
	bare, bareErr := row.ParseTableMap(withSections(body, noLog), f.dialect)
	if err := errors.Join(fullErr, bareErr); err != nil {
		return err
	}
	got, err := c.Table.Definition(bare)
	if err == nil {
		_, err = c.Table.Definition(full)
	}
	if err != nil {
		return err
	}
	want, err := full.Definition()
	if errors.Is(err, row.ErrNoNames) {
		if listed.Table == nil || inexact(listed) {
			return nil
		}
		want, err = listed.Table.Definition(bare)
		for i, column := range c.Table.Columns {
			if err == nil && column.Bytes != nil { // see unshowable
				want.Columns[i].Labels = got.Columns[i].Labels
			}
		}
	}
	if err != nil {
		return err
	}
	return differences(got, want)
}

// uniqueKeys describes them in the server's order. The place of a key on an expression depends on whether that can be NULL.
// The reader does not work that out, since such a key never stands in for a primary one, so those come last.
func uniqueKeys(t *schema.Table) []string {
	var onColumns, onExpressions []string
	for _, x := range t.Indexes {
		switch {
		case x.Kind != schema.Unique && x.Kind != schema.Primary:
		case slices.ContainsFunc(x.Parts, func(part schema.Part) bool { return part.Column == "" }):
			onExpressions = append(onExpressions, fmt.Sprint(x.Name, x.Parts))
		default:
			onColumns = append(onColumns, fmt.Sprint(x.Name, x.Parts))
		}
	}
	slices.Sort(onExpressions)
	return append(onColumns, onExpressions...)
}

func differences(got, want row.Definition) error {
	for i, w := range want.Columns {
		g := got.Columns[i]
		if g.Name != w.Name || g.Unsigned != w.Unsigned || g.Point != w.Point || g.Charset != w.Charset ||
			!slices.EqualFunc(g.Labels, w.Labels, bytes.Equal) {
			return fmt.Errorf("column %d is %s, want %s", i, describe(g), describe(w))
		}
	}
	if !slices.Equal(got.Key, want.Key) {
		return fmt.Errorf("the key is the columns %v, want %v", got.Key, want.Key)
	}
	return nil
}

func describe(c row.ColumnDefinition) string {
	labels := fmt.Sprintf("%q", c.Labels)
	return fmt.Sprintf("%q (unsigned %t, point %t, character set %q, labels %.300s)", c.Name, c.Unsigned, c.Point, c.Charset, labels)
}
