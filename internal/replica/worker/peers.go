package worker

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/sink"
)

const (
	askEvery     = 100 * time.Millisecond
	askFullEvery = 5 * time.Second
	askTimeout   = 500 * time.Millisecond
	// goneAfter is how many times in a row NATS must say that the leader is not connected.
	goneAfter = 3
)

// briefQuestion asks for a report without the position, which can be large. An empty question asks for all of it.
const briefQuestion = "brief"

// report is what changes too often for etcd. Standbys get it from the leader over core NATS.
type report struct {
	Reading  progress.Reading `json:"reading"`
	Warnings []string         `json:"warnings"`
	// Sent lets the receiver move the reading's times to its own clock.
	Sent time.Time `json:"sent"`
	// Brief means that the reading has a position, which is left out.
	Brief bool `json:"brief,omitempty"`
}

// peers is a replica's line to the others. Nothing depends on it but speed and the freshness of status.
type peers struct {
	*Worker
	conn *nats.Conn
	sub  *nats.Subscription // the loop's

	mu       sync.Mutex
	usable   string // the leader that may be asked
	warnings []string
}

func dialPeers(w *Worker) (*peers, error) {
	conn, err := dial.NATS(w.Config.NATS, "binlogd "+w.Config.Env+" "+w.Config.Node, nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort())
	return &peers{Worker: w, conn: conn}, err
}

func (p *peers) close() { p.conn.Close() }

func (p *peers) subject(member string) string { return streamspec.MemberSubject(p.Config.Env, member) }

func (p *peers) answerAs(member string) {
	if p.sub != nil {
		_ = p.sub.Unsubscribe() // nobody asks for a former member
	}
	var err error
	p.sub, err = p.conn.Subscribe(p.subject(member), func(msg *nats.Msg) {
		if string(msg.Data) == activityQuestion {
			p.answerActivity(msg)
			return
		}
		now := time.Now()
		r := report{Reading: p.progress.Reading(), Warnings: p.ownWarnings(now), Sent: now}
		if string(msg.Data) == briefQuestion && r.Reading.Position != nil {
			r.Reading.Position, r.Brief = nil, true
		}
		if data, err := json.Marshal(r); err == nil {
			_ = msg.Respond(data) // the standby asks again
		}
	})
	if err != nil {
		p.Log.Warn("standbys cannot ask this replica for its status", "error", err)
	}
}

var errNotAsked = errors.New("this replica is not in touch with the stream")

func (p *peers) request(ctx context.Context, leader string, question []byte) ([]byte, error) {
	p.mu.Lock()
	usable := p.usable == leader
	p.mu.Unlock()
	if !usable || !p.conn.IsConnected() {
		return nil, errNotAsked
	}
	msg, err := p.conn.RequestWithContext(ctx, p.subject(leader), question)
	if err != nil {
		return nil, err
	}
	return msg.Data, nil
}

// ask fetches the leader's report and makes its reading this replica's.
func (p *peers) ask(ctx context.Context, leader string) error { return p.fetch(ctx, leader, "") }

func (p *peers) fetch(ctx context.Context, leader, question string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	data, err := p.request(ctx, leader, []byte(question))
	if err != nil {
		return err
	}
	var r report
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	if r.Reading.Flowing {
		r.Reading.At = time.Now().Add(r.Reading.At.Sub(r.Sent))
	}
	if r.Brief {
		r.Reading.Position = p.progress.Reading().Position
	}
	if (r.Brief || r.Reading.Position != nil) && !p.board.read().leading() {
		p.progress.SetReading(r.Reading)
	}
	p.mu.Lock()
	p.warnings = r.Warnings
	p.mu.Unlock()
	return nil
}

func (p *peers) leaderWarnings() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]string{}, p.warnings...)
}

// reachStream reports whether this replica can reach the stream. Only then is a
// leader asked: a stream with wide subjects would store the question and so fence the writer.
func (p *peers) reachStream(ctx context.Context, leader string) bool {
	if !p.conn.IsConnected() {
		return false
	}
	info, err := sink.Inspect(ctx, p.conn, record.LogConfig(p.Config))
	ok := err == nil && info != nil && !streamspec.Captures(info.Config, p.subject(leader))
	if ok {
		p.mu.Lock()
		p.usable = leader
		p.mu.Unlock()
	}
	return ok
}

// vigil is what a standby has heard from one leader over one connection.
type vigil struct {
	leader     string
	reconnects uint64
	checkedAt  time.Time
	// fullAt is when the leader was last asked for its position too.
	fullAt   time.Time
	answered bool
	absences int
}

// watchLeader spares a crash the wait for the lease. NATS drops a dead
// process's subscriptions at once, and then says that nobody listens. A wrong
// guess costs one handover, since the stream decides who writes.
func (p *peers) watchLeader(ctx context.Context) {
	ticker := time.NewTicker(askEvery)
	defer ticker.Stop()
	var v vigil
	var evictedAt time.Time
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s := p.board.read()
		// After an outage of NATS the leader may simply be slower to come back.
		if reconnects := p.conn.Stats().Reconnects; v.leader != s.view.Leader || v.reconnects != reconnects {
			v = vigil{leader: s.view.Leader, reconnects: reconnects}
		}
		if v.leader == "" || s.leading() || !p.isGone(ctx, &v) {
			continue
		}
		if !p.Config.Etcd.FastTakeover || time.Since(evictedAt) < p.Config.Etcd.LeaseTTL || !p.reachStream(ctx, v.leader) {
			continue
		}
		if now := p.board.read(); now.view.Leader == v.leader && now.self.Error == "" {
			p.Log.Warn("the leader's process is gone; revoking its lease", "leader", s.view.Members[v.leader].Node)
			if err := s.term.Session.Evict(ctx, v.leader); err != nil {
				p.Log.Warn("its lease is left to expire", "error", err)
			}
			evictedAt = time.Now()
		}
	}
}

func (p *peers) isGone(ctx context.Context, v *vigil) bool {
	question := briefQuestion
	if time.Since(v.fullAt) >= askFullEvery {
		question = ""
	}
	err := p.fetch(ctx, v.leader, question)
	if errors.Is(err, errNotAsked) && time.Since(v.checkedAt) > 3*askEvery {
		v.checkedAt = time.Now()
		if p.reachStream(ctx, v.leader) {
			err = p.fetch(ctx, v.leader, question)
		}
	}
	if question == "" && !errors.Is(err, errNotAsked) {
		v.fullAt = time.Now()
	}
	v.answered = v.answered || err == nil
	v.absences++
	if !errors.Is(err, nats.ErrNoResponders) {
		v.absences = 0
	}
	return v.answered && v.absences >= goneAfter
}
