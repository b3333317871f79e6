package pipeline

import (
	"context"
	"iter"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// This file keeps the producer's rules up to date with where hidden values have gone.

// Follow makes the producer its reader's Follower.
func (p *producer) Follow(g gtid.GTID, sql string, in schema.Session) error {
	var tables iter.Seq[schema.Change]
	if p.definitions == nil {
		p.rewritten = schema.NewState(in.Server).Rewritten(sql, in)
	} else {
		var err error
		p.rewritten, err = p.definitions.Rewritten(g, sql, in)
		if err != nil {
			return err
		}
		if err := p.definitions.Follow(g, sql, in); err != nil {
			return err
		}
		tables = p.definitions.Tables()
	}
	return p.learn(g, shape.DDL{SQL: sql, Session: in, Tables: tables})
}

// Pass makes the producer its reader's Follower.
func (p *producer) Pass(g gtid.GTID) {
	if p.definitions != nil {
		p.definitions.Pass(g)
	}
}

func (p *producer) learn(g gtid.GTID, ddl shape.DDL) error {
	// Before 8.0.21, MySQL logs the CREATE TABLE of a query by itself, and a replica takes that for a client's.
	const atomicSince = 80021
	if in := &ddl.Session; g.Flavour == gtid.File && in.Version < atomicSince && in.ServerID != p.server.ServerID {
		in.Filled = in.Filled || charset.WrittenByServer([]byte(ddl.SQL))
	}
	return p.setRules(p.rules.Load().Follow(ddl))
}

func (p *producer) setRules(rules *shape.Rules, err error) error {
	if err != nil {
		return fault.Halt(fault.Decode, "%w", err)
	}
	p.rules.Store(rules)
	return nil
}

func (p *producer) hides(db, table string, columns ...string) bool {
	return p.rules.Load().Hides(db, table, columns...)
}

// saveDescent puts what has been learnt on record, before anything of the transaction that has taught it.
func (p *producer) saveDescent(ctx context.Context) error {
	links := p.rules.Load().Links()
	if links == p.descent.Links {
		return nil
	}
	p.descent.Links = links
	clear(p.plans)
	return p.queue.saveDescent(ctx, p.descent)
}

// catchUpDescent learns what the binlog will not teach. unread means that some of that was passed over.
func (p *producer) catchUpDescent(ctx context.Context, unread bool) error {
	if !p.rules.Load().HidesAny() {
		p.descent = record.Descent{Links: p.descent.Links}
		return nil
	}
	if unread || p.descent.Searched != p.Config.Shape.Digest() {
		if err := p.searchCatalogue(ctx); err != nil {
			return err
		}
	}
	p.descent.Links = p.rules.Load().Links()
	return nil
}

// searchCatalogue finds the generated columns that are older than the environment or its rules.
func (p *producer) searchCatalogue(ctx context.Context) error {
	cfg := p.Config.Source
	cfg.Timeout = max(cfg.Timeout, source.CatalogueTimeout)
	conn, err := p.server.Redial(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	if sees, err := conn.SeesDefinitions(); err != nil || !sees {
		return err
	}
	columns, err := conn.Computed()
	if err != nil {
		return err
	}
	p.descent.Searched = p.Config.Shape.Digest()
	return p.setRules(p.rules.Load().FollowComputed(columns))
}
