// Package peers lets a standby question the leader over core NATS, about what changes too often for etcd.
//
// Each member listens on a subject of its own. The body of a request names the question, and the answer is JSON.
// Replicas of different releases talk to each other, so both change only by adding.
//
// All members also listen on one subject that they share, where only a leader answers. That serves those without etcd.
//
// No event depends on it: only the speed of a takeover, a standby's status, and orders while etcd is down. The same
// connection takes consumers' requests for backfills.
package peers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/sink"
)

// The questions. A member that does not know one answers with its whole report.
const (
	reportQuestion = ""
	// briefQuestion asks for a report without the position, which can be large.
	briefQuestion    = "brief"
	activityQuestion = "activity"
)

const activityTimeout = 2 * time.Second

var (
	// ErrNotAsked means that no question was sent, because this replica is offline or CheckStream has not passed.
	ErrNotAsked = errors.New("this replica is not in touch with the stream")
	// ErrAbsent means that NATS knows of nobody who listens as that member.
	ErrAbsent = nats.ErrNoResponders
)

// Report is a member's progress.
type Report struct {
	Reading  progress.Reading `json:"reading"`
	Warnings []string         `json:"warnings"`
	// Findings holds those of the warnings that a successor goes on with.
	Findings progress.Findings `json:"findings,omitzero"`
	// Sent lets the receiver move the reading's times to its own clock.
	Sent time.Time `json:"sent"`
	// Brief means that the reading has a position, which is left out.
	Brief bool `json:"brief,omitempty"`
	// Stuck means that the member's loop has stopped turning.
	Stuck bool `json:"stuck,omitempty"`
	// Leader is nil unless the member leads.
	Leader *Leader `json:"leader,omitempty"`
}

// Member is what answers the questions.
type Member interface {
	Report() Report
	OwnActivity() api.Activity
}

// Conn is a replica's connection to the others. It reconnects by itself, unlike that of a run.
// Once it is connected, all methods but Listen and Close are safe for concurrent use.
type Conn struct {
	config config.Config
	nats   *nats.Conn
	sub    *nats.Subscription

	mu      sync.Mutex
	askable string // the member for which CheckStream last passed
}

// New returns a Conn that is not connected yet.
func New(c config.Config) *Conn { return &Conn{config: c} }

// Connect fails only for wrong settings. If NATS is down, it goes on trying in the background.
func (c *Conn) Connect() (err error) {
	name := "binlogd " + c.config.Env + " " + c.config.Node
	c.nats, err = dial.NATS(c.config.NATS, name, nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort())
	return err
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// Reconnects counts the times that the connection was lost and came back.
func (c *Conn) Reconnects() uint64 { return c.nats.Stats().Reconnects }

// JetStream gives the environment's JetStream over this connection.
func (c *Conn) JetStream() (jetstream.JetStream, error) {
	return streamspec.JetStream(c.nats, c.config.NATS.Domain)
}

func (c *Conn) subject(id string) string { return streamspec.MemberSubject(c.config.Env, id) }

// Listen answers as the member with the given id from now on, and no longer under an earlier id.
func (c *Conn) Listen(id string, m Member) (err error) {
	if c.sub != nil {
		_ = c.sub.Unsubscribe() // nobody asks for a former member
	}
	c.sub, err = c.nats.Subscribe(c.subject(id), func(msg *nats.Msg) { answer(msg, string(msg.Data), m) })
	return err
}

// answer ignores a failure to send, since the standby then reports its timeout or asks again.
func answer(msg *nats.Msg, question string, m Member) {
	if question == activityQuestion {
		if err := respond(msg, m.OwnActivity()); err != nil {
			_ = respond(msg, api.Activity{Unavailable: fmt.Sprintf("the leader could not send its figures: %v", err)})
		}
		return
	}
	report := m.Report()
	report.Sent = time.Now()
	if question == briefQuestion && report.Reading.Position != nil {
		report.Reading.Position = nil
		report.Brief = true
	}
	_ = respond(msg, report)
}

func respond[T Report | api.Activity | Receipt](msg *nats.Msg, answer T) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return msg.Respond(data)
}

// CheckStream reports whether this replica can reach the stream, and whether a question to the member would stay out
// of it. A stream with wide subjects would store the question, and so fence the writer. It returns the stream's last sequence.
func (c *Conn) CheckStream(ctx context.Context, id string) (last uint64, ok bool) {
	if !c.nats.IsConnected() {
		return 0, false
	}
	info, err := sink.Inspect(ctx, c.nats, record.LogConfig(c.config))
	if err != nil || info == nil || streamspec.Captures(info.Config, c.subject(id)) || streamspec.Captures(info.Config, c.subject(AnyLeader)) {
		return 0, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.askable = id
	return info.State.LastSeq, true
}

func (c *Conn) ask(ctx context.Context, id, question string, timeout time.Duration) ([]byte, error) {
	c.mu.Lock()
	askable := c.askable == id || id == AnyLeader && c.askable != ""
	c.mu.Unlock()
	if !askable || !c.nats.IsConnected() {
		return nil, ErrNotAsked
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := c.nats.RequestWithContext(ctx, c.subject(id), []byte(question))
	if err != nil {
		return nil, err
	}
	return msg.Data, nil
}

// AskReport fetches a member's report. If brief is set, the member may leave out its position.
func (c *Conn) AskReport(ctx context.Context, id string, brief bool, timeout time.Duration) (Report, error) {
	question := reportQuestion
	if brief {
		question = briefQuestion
	}
	return c.askReport(ctx, id, question, timeout)
}

func (c *Conn) askReport(ctx context.Context, id, question string, timeout time.Duration) (Report, error) {
	data, err := c.ask(ctx, id, question, timeout)
	if err != nil {
		return Report{}, err
	}
	var report Report
	if err := json.Unmarshal(data, &report); err != nil {
		return Report{}, err
	}
	if report.Reading.Flowing {
		report.Reading.At = time.Now().Add(report.Reading.At.Sub(report.Sent))
	}
	return report, nil
}

// AskActivity fetches what a member has lately been doing.
func (c *Conn) AskActivity(ctx context.Context, id string) (api.Activity, error) {
	data, err := c.ask(ctx, id, activityQuestion, activityTimeout)
	if err != nil {
		return api.Activity{}, err
	}
	var a api.Activity
	if json.Unmarshal(data, &a) != nil || a.Traffic == nil && a.Unavailable == "" {
		return api.Activity{}, errors.New("its answer is of another version")
	}
	return a, nil
}
