package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/sink"
)

// environment checks what etcd and the stream have stored against what the source has.
type environment struct {
	report
	cfg   config.Config
	hosts []host // those that were reached
	etcd  etcdCheck
	view  store.View
	// partial is set if etcd or the stream is configured, but could not be read.
	partial bool
}

func checkEnvironment(ctx context.Context, cfg config.Config, hosts []host, etcd etcdCheck, nats natsCheck) []Finding {
	e := environment{
		report: report{target: "environment"}, cfg: cfg, etcd: etcd,
		hosts:   slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.conn == nil }),
		partial: etcd.view == nil && len(cfg.Etcd.Endpoints) > 0 || nats.tail == nil && cfg.NATS.URL != "",
	}
	var tail sink.Tail
	if nats.tail != nil {
		tail = *nats.tail
	}
	if etcd.view != nil {
		e.view = *etcd.view
	}
	start, err := record.Resume(tail, e.view.Checkpoint)
	stored := start.Record
	stored.ApplyOrders(e.view.Control)

	switch lost := errors.Is(err, record.ErrLost); {
	case err != nil && !lost:
		e.add(Fail, "position", err.Error(), "")
	case stored.Position == nil && (e.partial || lost && etcd.view == nil):
		e.unchecked("position", "the stored position could not be read", "")
	case stored.Position == nil && lost:
		e.add(Fail, "position", err.Error(), "Start a replica, and say where to go on from with `binlogd position set`")
	default:
		e.position(ctx, stored)
	}
	e.serverID(ctx, cmp.Or(cfg.Source.ServerID, stored.ServerID, e.view.ServerID))
	e.hiddenColumns(stored.Descent.Links)
	for _, m := range e.view.MemberList() {
		if m.Settings != cfg.Fingerprint() {
			e.add(Warn, "members", "replica "+m.Node+" runs with another source, server-id, table filter or format",
				"Give all replicas the same settings")
		}
	}
	return e.findings
}

// position tests whether a server can go on from the stored position, or from source.start before the first run.
func (e *environment) position(ctx context.Context, stored record.Record) {
	pos := stored.Position
	// The servers are asked again. Their earlier answers are older than the position, and so may seem to be behind it.
	reached := e.cfg.Source
	reached.Hosts = nil
	for _, h := range e.hosts {
		if !slices.ContainsFunc(h.findings, func(f Finding) bool { return f.Level == Fail && f.Item == string(source.TopicGrants) }) {
			reached.Hosts = append(reached.Hosts, h.addr)
		}
	}
	var flavour gtid.Flavour
	if pos != nil {
		flavour = pos.Flavour()
	}
	servers := source.Survey(ctx, reached, flavour)
	if len(servers) == 0 {
		e.unchecked("position", "the source was not reached, or the account lacks a grant", "")
		return
	}
	var refusals []error
	for _, server := range servers {
		if err := e.canStart(ctx, server, stored); err != nil {
			refusals = append(refusals, err)
		}
	}
	for _, err := range refusals {
		level := Warn // another server will do, or this one once it has caught up
		if len(refusals) == len(servers) && fault.Of(err).Halt {
			level = Fail
		}
		e.add(level, "position", err.Error(), "")
	}
	if pos == nil {
		e.passIfClean("position", "a first run can start from "+e.cfg.Source.Start)
	}
	e.passIfClean("position", "the source can continue from the stored position")
}

// canStart returns nil if a run could start on the server: from the stored position, or from source.start if there is none.
func (e *environment) canStart(ctx context.Context, server source.Server, stored record.Record) error {
	if stored.Position == nil {
		return server.CheckStart(ctx, e.cfg.Source, stored.Contact)
	}
	pos, err := server.Fit(stored.PositionUnder(e.cfg.Selection()))
	if err != nil {
		return err
	}
	prints := shape.NewRules(e.cfg, stored.Descent.Links).Fingerprints(server)
	_, err = server.Recognise(ctx, e.cfg.Source, pos, prints)
	return err
}

func (e *environment) serverID(ctx context.Context, id uint32) {
	const item = "server-id"
	if id == 0 {
		if e.partial {
			e.unchecked(item, "the stored one could not be read", "")
		}
		e.passIfClean(item, "a first run is allotted a free one")
		return
	}
	if len(e.hosts) == 0 {
		e.unchecked(item, "the source was not reached", "")
	}
	self := source.Replica{ServerID: id, Host: source.ReplicaHost(e.cfg.Env)}
	for _, h := range e.hosts {
		if err := h.conn.CheckServerID(self, h.replicas); err != nil {
			e.add(Fail, item, err.Error(), "")
		} else if h.replicas == nil && h.conn.MariaDB {
			e.unchecked(item, "the other replicas of "+h.addr+", which MariaDB lists only with REPLICATION MASTER ADMIN", "")
		} else if h.replicas == nil {
			e.unchecked(item, "the other replicas of "+h.addr+", which the account may not list", "")
		}
	}
	if e.etcd.view != nil {
		err := e.etcd.use(e.cfg.Env, func(env store.Env) error { return env.CheckServerID(ctx, id) })
		switch taken := errors.Is(err, config.ErrServerIDTaken); {
		case taken && e.cfg.Source.ServerID != 0:
			e.add(Fail, item, err.Error(), "")
		case taken:
			e.add(Warn, item, fmt.Sprintf("%d has gone to another environment, so a new one will be allotted", id), "")
		default:
			e.answered(item, err)
		}
	}
	e.passIfClean(item, fmt.Sprintf("no clash with %d was found", id))
}

// hiddenColumns lists what is hidden by descent, or will be once a run has searched the catalogue.
func (e *environment) hiddenColumns(links *record.Links) {
	const item = "shape"
	rules := shape.NewRules(e.cfg, links)
	for _, h := range e.hosts {
		if learnt, err := rules.FollowComputed(h.computed); e.answered(item, err) {
			rules = learnt
		}
	}
	for _, column := range rules.Descendants() {
		e.add(Pass, item, column.String(), "")
	}
}
