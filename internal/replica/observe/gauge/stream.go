package gauge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// Stream measures an environment's stream and its durable consumers, and brings their history up to date.
// With an error it still returns what it could measure.
func Stream(ctx context.Context, js jetstream.JetStream, env string, history *History) (*api.Stream, *api.Consumers, error) {
	m, err := newMeter(ctx, js, env)
	if err != nil {
		return nil, nil, err
	}
	consumers, err := m.consumers(ctx, history, "", maxConsumers)
	return &m.size, consumers, err
}

// Consumers is Stream for a command. It lists every durable, however many there are, or only one if name is not empty.
func Consumers(ctx context.Context, js jetstream.JetStream, env, name string, history *History) (*api.Consumers, error) {
	m, err := newMeter(ctx, js, env)
	if err != nil {
		return nil, err
	}
	return m.consumers(ctx, history, name, math.MaxInt)
}

func newMeter(ctx context.Context, js jetstream.JetStream, env string) (*meter, error) {
	at := time.Now()
	stream, err := js.Stream(ctx, event.StreamName(env))
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", event.StreamName(env), err)
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" { // the answer may be an old state
		return nil, fmt.Errorf("stream %s has no leader", info.Config.Name)
	}
	return &meter{stream: stream, env: env, lookups: map[lookup]func() (stored, error){}, size: api.Stream{
		At: at, Bytes: info.State.Bytes, Messages: info.State.Msgs,
		FirstSequence: info.State.FirstSeq, LastSequence: info.State.LastSeq,
		MaxBytes: uint64(max(info.Config.MaxBytes, 0)), MaxMessages: uint64(max(info.Config.MaxMsgs, 0)),
		MaxAgeSeconds: info.Config.MaxAge.Seconds(), DiscardsNew: info.Config.Discard == jetstream.DiscardNew,
	}}, nil
}

// meter measures consumers against one state of their stream.
type meter struct {
	stream jetstream.Stream
	env    string
	size   api.Stream

	mu      sync.Mutex
	lookups map[lookup]func() (stored, error)
}

// lookup asks for the first message from a sequence on that matches a filter.
type lookup struct {
	from   uint64
	filter string
}

type stored struct {
	seq     uint64
	time    time.Time
	subject string
	by      lookup // what found it
}

// find asks once for all consumers that wait at the same place, since each answer brings the whole event.
func (m *meter) find(ctx context.Context, l lookup) (stored, error) {
	m.mu.Lock()
	get, ok := m.lookups[l]
	if !ok {
		get = sync.OnceValues(func() (stored, error) {
			msg, err := m.stream.GetMsg(ctx, l.from, jetstream.WithGetMsgSubject(l.filter))
			if err != nil {
				return stored{}, err
			}
			return stored{seq: msg.Sequence, time: msg.Time, subject: msg.Subject, by: l}, nil
		})
		m.lookups[l] = get
	}
	m.mu.Unlock()
	return get()
}

// caughtUp is the cursor of a consumer without a backlog.
const caughtUp = math.MaxUint64

// cursor returns the sequence before which a consumer wants nothing.
func cursor(c *jetstream.ConsumerInfo) uint64 {
	switch {
	case c.NumAckPending > 0 && c.AckFloor.Stream == 0 && c.Config.DeliverPolicy != jetstream.DeliverAllPolicy:
		// Until the first acknowledgement, NATS 2.10 does not say where a consumer began.
		return cmp.Or(c.Config.OptStartSeq, c.Delivered.Stream)
	case c.NumAckPending > 0:
		return c.AckFloor.Stream + 1
	case c.NumPending > 0:
		return c.Delivered.Stream + 1
	}
	return caughtUp
}

// oldest returns the oldest event that a consumer has yet to acknowledge, or zero if there is none.
func (m *meter) oldest(ctx context.Context, c *jetstream.ConsumerInfo) (stored, error) {
	return m.first(ctx, c, cursor(c), eventFilters(c.Config, m.env))
}

// first returns the first message from a sequence on that matches any of the filters, or zero if there is none.
func (m *meter) first(ctx context.Context, c *jetstream.ConsumerInfo, from uint64, filters []string) (stored, error) {
	var oldest stored
	if from == caughtUp {
		return oldest, nil
	}
	for _, filter := range filters {
		msg, err := m.find(ctx, lookup{from, filter})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		} else if err != nil {
			return stored{}, fmt.Errorf("find the oldest event of consumer %q: %w", c.Name, err)
		}
		if oldest.seq == 0 || msg.seq < oldest.seq {
			oldest = msg
		}
	}
	return oldest, nil
}

// unread describes the oldest event of a sample, which may be nil.
func (m *meter) unread(s *sample) *api.Unread {
	if s == nil {
		return &api.Unread{}
	}
	// Both times are NATS's, so this host's clock plays no part.
	u := api.Unread{Sequence: s.oldest.seq, AgeSeconds: max(s.at.Sub(s.oldest.time), 0).Seconds()}
	u.RetentionUsed = retentionUsed(m.size, u, s.meanSize)
	return &u
}

// eventFilters narrows a consumer's filters to events, which leaves out binlogd's records.
func eventFilters(c jetstream.ConsumerConfig, env string) []string {
	prefix := strings.TrimSuffix(event.Subjects(env), ">")
	var narrowed []string
filters:
	for _, rest := range protocol.Filters(c) {
		for want := range strings.SplitSeq(strings.TrimSuffix(prefix, "."), ".") {
			token, after, more := strings.Cut(rest, ".")
			if token == ">" {
				break
			}
			if !more || token != want && token != "*" {
				continue filters
			}
			rest = after
		}
		narrowed = append(narrowed, prefix+rest)
	}
	return narrowed
}

// retentionUsed takes the messages before the event to be of meanSize, since NATS does not tell their size.
func retentionUsed(s api.Stream, u api.Unread, meanSize float64) float64 {
	share := func(used, limit float64) float64 {
		if limit == 0 {
			return 0
		}
		return min(used/limit, 1)
	}
	used := share(u.AgeSeconds, s.MaxAgeSeconds)
	if s.DiscardsNew || u.Sequence > s.LastSequence {
		return used
	}
	messages := float64(s.LastSequence - u.Sequence + 1)
	bytes := float64(s.Bytes) - meanSize*max(float64(s.Messages)-messages, 0)
	return max(used, share(messages, float64(s.MaxMessages)), share(bytes, float64(s.MaxBytes)))
}
