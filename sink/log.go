// Package sink uses a JetStream stream as a compare-and-swap log.
//
// Between the events the writer leaves records of its progress. Its successor
// reads the last record and what follows it, which is the log's [Tail].
//
// Invariants:
//   - Every message names the sequence that it must follow, so of two writers only the one that appended
//     last can go on. This is the fence: [Log.Append] gives the other one [ErrFenced].
//   - Nothing here retries. After any error, close the connection, open the log again and read its tail,
//     because an append that failed may have been stored in part.
package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// Config describes an environment's log.
type Config struct {
	Env string
	// Domain is the JetStream domain, or empty for the connected server's own.
	Domain string
	// MaxAge, MaxBytes and Replicas shape a stream that is missing. Zero means
	// no limit, and 3 replicas on a cluster.
	MaxAge   time.Duration
	MaxBytes int64
	Replicas int
	// Timeout bounds each wait for the server.
	Timeout time.Duration
}

func (c Config) spec() streamspec.Spec {
	return streamspec.Spec{Env: c.Env, MaxAge: c.MaxAge, MaxBytes: c.MaxBytes, Replicas: c.Replicas}
}

// Log is an open stream. Append and Store are for one goroutine at a time.
type Log struct {
	js         jetstream.JetStream
	cfg        Config
	info       *jetstream.StreamInfo // as it was when opened
	remote     bool                  // a leaf node may lie between here and the stream
	maxMessage int                   // in bytes, with the headers
	last       uint64                // the sequence that the next message will follow
	objects    jetstream.ObjectStore
	swept      bool // whether unused objects have been removed
}

// Open finds the environment's stream or creates it. nc should neither
// reconnect nor buffer, or it could send a message again.
func Open(ctx context.Context, nc *nats.Conn, cfg Config) (*Log, error) {
	js, err := streamspec.JetStream(nc, cfg.Domain, jetstream.WithDefaultTimeout(cfg.Timeout))
	if err != nil {
		return nil, err
	}
	l := &Log{js: js, cfg: cfg}
	l.info, err = l.fetchInfo(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		l.info, err = l.create(ctx)
	}
	if err != nil {
		return nil, explain(err)
	}
	l.remote = streamspec.Remote(nc, cfg.Domain, l.info)
	l.maxMessage, err = l.checkStream(l.info.Config)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	wanted := map[string]json.RawMessage{}
	if !l.info.Config.AllowBatchPublish && streamspec.HasFastIngest(nc) {
		wanted["allow_batched"] = json.RawMessage("true")
	}
	if !l.info.Config.AllowDirect && l.remote {
		wanted["allow_direct"] = json.RawMessage("true")
	}
	if len(wanted) > 0 {
		if err := l.enable(ctx, wanted); err != nil {
			return nil, explain(err)
		}
	}
	l.last = l.info.State.LastSeq
	return l, nil
}

// checkStream returns the size of the largest message that a stream takes, or why the stream cannot be a log.
func (l *Log) checkStream(have jetstream.StreamConfig) (int, error) {
	if err := l.cfg.spec().Check(have); err != nil {
		return 0, err
	}
	return streamspec.MessageLimit(have, l.js.Conn().MaxPayload(), l.remote)
}

// Inspect returns the state of the environment's stream as its leader has it,
// or nil if there is no such stream. It changes nothing.
func Inspect(ctx context.Context, nc *nats.Conn, cfg Config) (*jetstream.StreamInfo, error) {
	js, err := streamspec.JetStream(nc, cfg.Domain)
	if err != nil {
		return nil, err
	}
	info, err := (&Log{js: js, cfg: cfg}).fetchInfo(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = nil
	}
	return info, explain(err)
}

func (l *Log) name() string { return event.StreamName(l.cfg.Env) }

// api returns the subject of a call about the stream.
func (l *Log) api(call string) string {
	return streamspec.APIPrefix(l.cfg.Domain) + call + "." + l.name()
}

func (l *Log) recordSubject() string { return streamspec.RecordSubject(l.cfg.Env) }

func (l *Log) fetchInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, l.name())
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", l.name(), err)
	}
	info := stream.CachedInfo()
	// Without a leader, a replica answers from what may be an old state.
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return nil, fmt.Errorf("stream %s has no leader", l.name())
	}
	return info, nil
}

func (l *Log) create(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	want := jetstream.StreamConfig{
		Name:              l.name(),
		Description:       "MySQL changes, written by binlogd",
		Subjects:          slices.Concat(streamspec.Subjects(l.cfg.Env), streamspec.NoticeSubjects(l.cfg.Env)),
		MaxAge:            l.cfg.MaxAge,
		MaxBytes:          l.cfg.MaxBytes,
		Replicas:          l.cfg.Replicas,
		AllowBatchPublish: streamspec.HasFastIngest(l.js.Conn()),
		AllowDirect:       l.cfg.Domain != "",
	}
	if _, err := streamspec.MessageLimit(want, l.js.Conn().MaxPayload(), l.cfg.Domain != ""); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	// A leaf node does not say whether another domain is a cluster.
	if want.Replicas == 0 && (l.js.Conn().ConnectedClusterName() != "" || l.cfg.Domain != "") {
		want.Replicas = 3
	}
	stream, err := l.js.CreateStream(ctx, want)
	if l.cfg.Replicas == 0 && hasCode(err, codeNotClustered) {
		// A lone server can have a cluster name too.
		want.Replicas = 1
		stream, err = l.js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("create stream %s: %w", l.name(), err)
	}
	return stream.CachedInfo(), nil
}

// enable edits the stream's configuration as JSON, so that fields which this
// client does not know keep their values. A refusal is no error: the log then
// works one message at a time, or reads only from the stream's leader.
func (l *Log) enable(ctx context.Context, fields map[string]json.RawMessage) error {
	var current struct {
		Config map[string]json.RawMessage `json:"config"`
	}
	if err := l.request(ctx, "STREAM.INFO", nil, &current); err != nil {
		return err
	}
	maps.Copy(current.Config, fields)
	var updated jetstream.StreamInfo
	if err := l.request(ctx, "STREAM.UPDATE", current.Config, &updated); err == nil {
		l.info.Config = updated.Config
	}
	return nil
}

// request calls the JetStream API about this stream.
func (l *Log) request(ctx context.Context, api string, req, resp any) error {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	var body []byte
	if req != nil {
		var err error
		body, err = json.Marshal(req)
		if err != nil {
			return fmt.Errorf("%s: %w", api, err)
		}
	}
	msg, err := l.js.Conn().RequestWithContext(ctx, l.api(api), body)
	if err != nil {
		return fmt.Errorf("%s of %s: %w", api, l.name(), err)
	}
	var failure struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := errors.Join(json.Unmarshal(msg.Data, &failure), json.Unmarshal(msg.Data, resp)); err != nil {
		return fmt.Errorf("%s of %s: %w", api, l.name(), err)
	}
	if failure.Error != nil {
		return fmt.Errorf("%s of %s: %w", api, l.name(), failure.Error)
	}
	return nil
}

// Limits is what the stream takes and keeps. Zero is no limit.
type Limits struct {
	// Message is the bytes of one message, headers included. It is less than the
	// server allows if the stream is small, or is reached through a leaf node.
	Message int
	Age     time.Duration
	Bytes   int64
	Count   int64
	// Batches is false if messages are acknowledged one at a time.
	Batches bool
}

// Limits returns the limits that the stream had when it was opened.
func (l *Log) Limits() Limits {
	c := l.info.Config
	return Limits{Message: l.maxMessage, Age: c.MaxAge, Bytes: max(c.MaxBytes, 0), Count: max(c.MaxMsgs, 0), Batches: c.AllowBatchPublish}
}

// Warnings lists the ways in which the stream is slow, weak or not as configured.
func (l *Log) Warnings() []string { return l.cfg.Warnings(l.info.Config) }

// Warnings is [Log.Warnings] for a stream that is not open.
func (c Config) Warnings(have jetstream.StreamConfig) []string { return c.spec().Warnings(have) }

// Extent identifies a stream and tells which sequences it holds.
type Extent struct {
	// Created tells a stream from an earlier one of the same name.
	Created     time.Time
	First, Last uint64
	// Crowded means that the stream is near enough to a limit on its size to have dropped messages for it.
	Crowded bool
}

func (l *Log) extentOf(info *jetstream.StreamInfo) Extent {
	c, s := info.Config, info.State
	// One message's worth of bytes is added, since dropping a large message can leave a small stream nearly empty.
	manyBytes := c.MaxBytes > 0 && int64(s.Bytes)+l.js.Conn().MaxPayload() > c.MaxBytes/2
	manyMessages := c.MaxMsgs > 0 && int64(s.Msgs) > c.MaxMsgs/2
	return Extent{Created: info.Created, First: s.FirstSeq, Last: s.LastSeq, Crowded: manyBytes || manyMessages}
}

// Extent asks the server what the stream holds now. It fails if the stream no longer takes what Limits promised,
// or has been edited in a way that a writer must follow.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	info, err := l.fetchInfo(ctx)
	if err != nil {
		return Extent{}, err
	}
	if size, err := l.checkStream(info.Config); err != nil || size < l.maxMessage {
		return Extent{}, ErrChanged
	}
	was, is := l.info.Config, info.Config
	if is.AllowBatchPublish != was.AllowBatchPublish || is.MaxAge != was.MaxAge || !slices.Equal(is.Subjects, was.Subjects) {
		return Extent{}, ErrChanged
	}
	return l.extentOf(info), nil
}
