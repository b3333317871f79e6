// Package gauge measures how near the source and the stream are to dropping
// what has not been read. It only reads, and nothing that is published depends on it.
package gauge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
)

// listing is a server with its files.
type listing struct {
	source.Server
	files []source.File
}

// Binlog measures the server that was last read from, or else the first that
// answers. current returns the position, which is nil before the first run.
func Binlog(ctx context.Context, cfg config.Source, current func() *position.Position) (*api.Binlog, error) {
	at, pos := time.Now(), current()
	servers, err := listAll(ctx, cfg, pos)
	if len(servers) == 0 {
		return nil, err
	}
	s := servers[max(0, slices.IndexFunc(servers, func(s listing) bool { return pos != nil && s.Identity == pos.Place.Server }))]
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

// listAll returns the servers that answered, and why the others did not.
func listAll(ctx context.Context, cfg config.Source, pos *position.Position) ([]listing, error) {
	servers, errs := make([]listing, len(cfg.Hosts)), make([]error, len(cfg.Hosts))
	var wg sync.WaitGroup
	for i, addr := range cfg.Hosts {
		wg.Go(func() { servers[i], errs[i] = list(ctx, cfg, addr, pos) })
	}
	wg.Wait()
	return slices.DeleteFunc(servers, func(s listing) bool { return len(s.files) == 0 }), errors.Join(errs...)
}

func list(ctx context.Context, cfg config.Source, addr string, pos *position.Position) (listing, error) {
	conn, err := source.Dial(ctx, cfg, addr)
	if err != nil {
		return listing{}, err
	}
	defer conn.Close()
	if pos != nil {
		if err := conn.Use(pos.Flavour()); err != nil {
			return listing{}, err
		}
	}
	files, err := conn.Files()
	return listing{conn.Server, files}, err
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
