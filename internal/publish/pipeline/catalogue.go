package pipeline

import (
	"errors"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// catalogue is a finder's Definer. It goes by the source's present definitions. Rows that do not fit those are not listed.
type catalogue struct {
	untracked
	conn   *source.Conn
	server schema.Server
	tables map[schema.Name]*schema.Table
	// defined holds the tables whose rows were read under such a definition.
	defined map[schema.Name]bool
	// err is the first failure to ask.
	err error
}

func (c *catalogue) Held(name schema.Name) *schema.Table {
	const most = 1000
	table, asked := c.tables[name]
	if asked || c.err != nil {
		return table
	}
	if len(c.tables) == most {
		clear(c.tables)
	}
	present, err := c.conn.Definition(c.server, name)
	c.tables[name], c.err = present.Table, err
	return present.Table
}

func (c *catalogue) Define(_ gtid.GTID, m *row.TableMap, _ binlog.Opening) (row.Definition, error) {
	name := schema.Name{DB: m.DB, Name: m.Name}
	table := c.Held(name)
	if table == nil {
		return row.Definition{}, errors.New("the catalogue does not give the table")
	}
	c.defined[name] = true
	return table.Definition(m)
}
