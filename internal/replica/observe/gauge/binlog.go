// Package gauge measures how near the source and the stream are to dropping
// what has not been read. It only reads, and nothing that is published depends on it.
package gauge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
)

// listing is a server with its files.
type listing struct {
	source.Server
	files    []source.File
	unlogged []source.Problem
}

// renewAfter is how long a connection serves. Nothing that is published depends on these, so it can be long.
const renewAfter = 15 * time.Minute

// Source measures the source over connections that it keeps. It is not safe for concurrent use.
type Source struct {
	lookout *source.Lookout
	hosts   int
	tables  filter.Filter
	// measured is the server of the last measurement that succeeded.
	measured listing
	// read is the server that the position's place was on at the last measurement.
	read string
}

// NewSource returns a Source that connects when it first measures.
func NewSource(cfg config.Source, tables filter.Filter) *Source {
	return &Source{lookout: source.NewLookout(cfg, renewAfter), hosts: len(cfg.Hosts), tables: tables}
}

// Close ends the connections. The next measurement makes new ones.
func (m *Source) Close() { m.lookout.Close() }

// Binlog measures the server that was last read from, or else the first that
// answers. current returns the position, which is nil before the first run.
func (m *Source) Binlog(ctx context.Context, current func() *position.Position) (*api.Binlog, error) {
	at, pos := time.Now(), current()
	servers, err := m.list(ctx, pos)
	if len(servers) == 0 {
		return nil, err
	}
	s := servers[max(0, slices.IndexFunc(servers, func(s listing) bool { return pos != nil && s.Identity == pos.Place.Server }))]
	m.measured = s
	b := &api.Binlog{At: at, Server: s.Addr, Bytes: size(s.files), RetentionSeconds: s.Retention().Seconds()}
	if pos != nil {
		b.UnreadBytes = s.unread(*pos)
	}
	// Asked again, or a file that was read and purged meanwhile would seem lost.
	if pos := current(); pos != nil && s.shares(*pos) {
		b.Purged = !pos.From().Covers(s.Purged)
	}
	return b, nil
}

// Warnings describes the weak settings of the server that was last measured, and those of its filters that may hide selected tables.
func (m *Source) Warnings() (settings, filters []string) {
	s := m.measured
	return s.DescribeEach(s.Warnings()), s.DescribeEach(s.unlogged)
}

// list returns the servers that answered, and why the others did not.
func (m *Source) list(ctx context.Context, pos *position.Position) ([]listing, error) {
	if pos != nil && pos.Place.Server != m.read {
		if m.read != "" {
			m.lookout.Close() // an address may have moved
		}
		m.read = pos.Place.Server
	}
	servers := make([]listing, m.hosts)
	err := m.lookout.Visit(ctx, func(host int, conn *source.Conn) error {
		if pos != nil {
			if err := conn.Use(pos.Flavour()); err != nil {
				return err
			}
		}
		files, err := conn.Files()
		if err != nil {
			return err
		}
		unlogged, err := conn.Unlogged(m.tables)
		if err == nil {
			servers[host] = listing{Server: conn.Server, files: files, unlogged: unlogged}
		}
		return err
	})
	return slices.DeleteFunc(servers, func(s listing) bool { return len(s.files) == 0 }), err
}

// shares reports whether pos names transactions as the server does. Offsets are one server's alone.
func (s listing) shares(pos position.Position) bool {
	if pos.ByFile() || s.Flavour == gtid.File {
		return pos.ByFile() && s.Flavour == gtid.File && pos.Place.Server == s.Identity
	}
	return true
}

// unread returns the bytes after pos, or nil if they cannot be told. A place
// can trail its position within a file, so the figure errs on the high side.
func (s listing) unread(pos position.Position) *uint64 {
	place := pos.Place
	switch {
	case !s.shares(pos), !s.Logged.Covers(pos.Touched()): // it is behind, or has another history
		return nil
	case pos.Done.Covers(s.Executed):
		return new(uint64(0))
	case place.Server != s.Identity:
		return nil
	}
	i := slices.IndexFunc(s.files, func(f source.File) bool { return f.Name == place.File })
	if i >= 0 && s.files[i].Size >= place.Offset {
		return new(size(s.files[i:]) - place.Offset)
	}
	if oldest := s.files[0].Name; cmp.Or(cmp.Compare(len(place.File), len(oldest)), cmp.Compare(place.File, oldest)) < 0 {
		return new(size(s.files)) // its file was purged
	}
	return nil
}

func size(files []source.File) (bytes uint64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}
