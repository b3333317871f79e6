package definitions

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// catalogue asks the server that the run reads for its present definitions, and for the binlog ahead of the run.
type catalogue struct {
	cfg    config.Config
	server source.Server
	reader binlog.Config
	ahead  ahead

	conn   *source.Conn // nil if there is none
	usedAt time.Time
}

// connect returns a connection that wait_timeout cannot have ended.
func (c *catalogue) connect(ctx context.Context) (*source.Conn, error) {
	if time.Since(c.usedAt) > 2*sweepEvery {
		c.close()
	}
	c.usedAt = time.Now()
	var err error
	if c.conn == nil {
		c.conn, err = c.server.Redial(ctx, c.cfg.Source)
	}
	return c.conn, err
}

func (c *catalogue) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *catalogue) read(ctx context.Context, name schema.Name) (schema.Change, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return schema.Change{}, err
	}
	present, err := conn.Definition(c.reader.Schema, name)
	if err != nil {
		c.close()
	}
	return present, err
}

// readAll also returns what was logged before it began.
func (c *catalogue) readAll(ctx context.Context, each func(schema.Change)) (gtid.Set, error) {
	conn, err := c.server.Redial(ctx, c.cfg.Source)
	if err != nil {
		return gtid.Set{}, err
	}
	defer conn.Close()
	return conn.Executed, conn.Definitions(c.reader.Schema, each)
}

// end returns what the server has logged by now.
func (c *catalogue) end(ctx context.Context) (gtid.Set, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return gtid.Set{}, err
	}
	return conn.End()
}

func (c *catalogue) purged(ctx context.Context) (gtid.Set, error) {
	c.close() // a server says that when it is dialled
	conn, err := c.connect(ctx)
	if err != nil {
		return gtid.Set{}, err
	}
	return conn.Purged, nil
}
