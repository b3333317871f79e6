package definitions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/pulse"
	"github.com/binlogd/binlogd/pkg/event"
)

// An entry takes one message, or else several in a row. The last has its subject and their count, and the others are parts.
const (
	baseSubject  = "base"
	entrySubject = "entry"
	partSubject  = "part"
	headerParts  = "Binlogd-Parts"
)

// Codes of JetStream's errors that the client has no names for.
const (
	codeNoStorage     jetstream.ErrorCode = 10047
	codeStoreFailed   jetstream.ErrorCode = 10077
	codeNeedsLimit    jetstream.ErrorCode = 10113
	codeOverStreamCap jetstream.ErrorCode = 10122
)

// errMissing means that a message has been removed from the log.
var errMissing = errors.New("a message is missing")

// Log is an environment's stream of definitions. It has no limit on age, since a definition can hold for years.
// Each message names the sequence that it follows, so a writer stops once another has written.
type Log struct {
	js     jetstream.JetStream
	env    string
	name   string
	domain string

	stream      jetstream.Stream // nil if there is none
	first, last uint64
}

// OpenLog looks up the log, which need not exist.
func OpenLog(ctx context.Context, nc *nats.Conn, c config.Config) (*Log, error) {
	js, err := streamspec.JetStream(nc, c.NATS.Domain, jetstream.WithDefaultTimeout(c.NATS.Timeout))
	if err != nil {
		return nil, err
	}
	l := &Log{js: js, env: c.Env, name: streamspec.DefinitionsStream(c.Env), domain: c.NATS.Domain}
	return l, l.refresh(ctx)
}

// Exists reports whether the stream was there at the last look.
func (l *Log) Exists() bool { return l.stream != nil }

func (l *Log) refresh(ctx context.Context) error {
	stream, err := l.js.Stream(ctx, l.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		l.stream = nil
		return nil
	} else if err != nil {
		return l.failure(ctx, "look up", err)
	}
	l.use(stream)
	return nil
}

func (l *Log) use(stream jetstream.Stream) {
	state := stream.CachedInfo().State
	l.stream = stream
	l.first, l.last = state.FirstSeq, state.LastSeq
}

// Create makes the stream as a run would that can do without it.
func (l *Log) Create(ctx context.Context) error { return l.ensure(ctx, false) }

// ensure creates the stream, on as many servers as the events'. If the account demands a size, it takes one only if mayReserve is set.
func (l *Log) ensure(ctx context.Context, mayReserve bool) error {
	const wantedSize, smallestSize = 64 << 20, 1 << 20
	if l.stream != nil {
		return nil
	}
	events, err := l.js.Stream(ctx, event.StreamName(l.env))
	if err != nil {
		return l.failure(ctx, "create", err)
	}
	want := jetstream.StreamConfig{
		Name: l.name, Description: "Table definitions, written by binlogd", Subjects: []string{l.subject(">")},
		Replicas: events.CachedInfo().Config.Replicas, Discard: jetstream.DiscardNew,
	}
	stream, err := l.js.CreateStream(ctx, want)
	if mayReserve && hasCode(err, codeNeedsLimit) {
		for want.MaxBytes = wantedSize; want.MaxBytes >= smallestSize; want.MaxBytes /= 2 {
			stream, err = l.js.CreateStream(ctx, want)
			if !hasCode(err, codeNoStorage, codeOverStreamCap) {
				break
			}
		}
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code != 503 {
		return fault.Halt(fault.NATS, "create stream %s, which keeps the tables' definitions: %w; the account needs room for one more "+
			"stream of at least 1 MiB, and no other stream may store %s", l.name, err, l.subject(">"))
	} else if err != nil {
		return l.failure(ctx, "create", err)
	}
	l.use(stream)
	return nil
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

func (l *Log) subject(kind string) string {
	return strings.TrimSuffix(streamspec.DefinitionSubjects(l.env), ">") + kind
}

func (l *Log) failure(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return fault.In(fault.NATS, context.Cause(ctx))
	}
	err = fmt.Errorf("%s stream %s: %w", doing, l.name, err)
	if hasCode(err, codeStoreFailed) {
		return fault.Halt(fault.NATS, "%w; raise that stream's max_bytes or max_msgs, or see the log of NATS", err)
	}
	if _, answered := errors.AsType[*jetstream.APIError](err); !answered {
		return fault.Unreachable(fault.NATS, err)
	}
	return fault.In(fault.NATS, err)
}

func (l *Log) append(ctx context.Context, e entry) error {
	const headerRoom, largestPart = 256, 256 << 10
	data, err := e.encode()
	if err != nil {
		return err
	}
	nc, info := l.js.Conn(), l.stream.CachedInfo()
	limit, err := streamspec.MessageLimit(info.Config, nc.MaxPayload(), streamspec.Remote(nc, l.domain, info))
	if err != nil {
		return fault.Halt(fault.NATS, "%w", err)
	}
	parts := slices.Collect(slices.Chunk(data, min(limit-headerRoom, largestPart)))
	for i, part := range parts {
		m := &nats.Msg{Subject: l.subject(partSubject), Data: part}
		if i == len(parts)-1 {
			m.Subject = l.subject(entrySubject)
			if e.Base != nil {
				m.Subject = l.subject(baseSubject)
			}
			m.Header = nats.Header{headerParts: {strconv.Itoa(len(parts))}}
		}
		ack, err := l.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequence(l.last), jetstream.WithRetryAttempts(0))
		if err != nil {
			return l.failure(ctx, "write to", err)
		}
		l.last = ack.Sequence
		pulse.From(ctx).Beat()
	}
	return nil
}

// lastBase returns the sequence of the newest base, or zero.
func (l *Log) lastBase(ctx context.Context) (uint64, error) {
	if l.stream == nil {
		return 0, nil
	}
	m, err := l.stream.GetLastMsgForSubject(ctx, l.subject(baseSubject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, l.failure(ctx, "read", err)
	}
	return m.Sequence, nil
}

// entryAt returns the entry whose last message has a sequence.
func (l *Log) entryAt(ctx context.Context, seq uint64) (entry, error) {
	messages, err := l.get(ctx, seq, seq)
	if err != nil {
		return entry{}, err
	}
	if n := partsOf(messages[0]); n > 1 {
		messages, err = l.get(ctx, seq+1-min(uint64(n), seq), seq)
		if err != nil {
			return entry{}, err
		}
	}
	return l.join(messages)
}

// each calls f with the entries from a sequence to the log's end, and with the sequence of each one's last message.
func (l *Log) each(ctx context.Context, first uint64, f func(uint64, entry)) error {
	const window = 32
	var pending []*jetstream.RawStreamMsg
	for ; first <= l.last; first += window {
		messages, err := l.get(ctx, first, min(first+window-1, l.last))
		if err != nil {
			return err
		}
		for _, m := range messages {
			pending = append(pending, m)
			n := partsOf(m)
			if n == 0 {
				continue
			}
			// Any earlier parts are of an entry that its writer did not finish.
			e, err := l.join(pending[max(len(pending)-n, 0):])
			if err != nil {
				return err
			}
			pending = nil
			f(m.Sequence, e)
		}
	}
	return nil
}

// partsOf returns how many messages make the entry that m ends. It is zero if m ends none.
func partsOf(m *jetstream.RawStreamMsg) int {
	n, _ := strconv.Atoi(m.Header.Get(headerParts))
	return max(n, 0)
}

func (l *Log) join(messages []*jetstream.RawStreamMsg) (entry, error) {
	var data bytes.Buffer
	for _, m := range messages {
		data.Write(m.Data)
	}
	return l.decode(messages[len(messages)-1].Sequence, data.Bytes())
}

// get reads a few messages at once.
func (l *Log) get(ctx context.Context, first, last uint64) ([]*jetstream.RawStreamMsg, error) {
	messages := make([]*jetstream.RawStreamMsg, last-first+1)
	var group errgroup.Group
	for i := range messages {
		group.Go(func() (err error) {
			messages[i], err = l.stream.GetMsg(ctx, first+uint64(i))
			return err
		})
	}
	err := group.Wait()
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, errMissing
	} else if err != nil {
		return nil, l.failure(ctx, "read", err)
	}
	pulse.From(ctx).Beat() // a long log takes many round trips, on a connection that nothing else watches
	return messages, nil
}

// purgeBefore removes the messages before a sequence.
func (l *Log) purgeBefore(ctx context.Context, seq uint64) error {
	if seq <= l.first {
		return nil
	}
	if err := l.stream.Purge(ctx, jetstream.WithPurgeSequence(seq)); err != nil {
		return l.failure(ctx, "purge", err)
	}
	l.first = seq
	return nil
}
