package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// Entry is a stored message, less the body of an event.
type Entry struct {
	Seq    uint64
	Record []byte // nil for an event
	ID     string // empty for a record, and for a message that is not binlogd's
	Commit bool
	// Witness and Clock are what they were in the Message.
	Witness, Clock string
	// More counts the messages just before this one that were left out of a very long tail.
	// They are all from other publishers than binlogd, as this one is.
	More int
	size int // as stored
}

// Tail is the end of a log.
type Tail struct {
	Extent
	// Entries run without a gap up to Last, unless messages were removed: then
	// they stop at the first that is missing.
	Entries []Entry
}

const (
	// tailRequests is how many messages of a tail are read at a time.
	tailRequests = 32
	// tailBytes lowers that number where the messages are large.
	tailBytes = 8 << 20
	// longTail is more than a writer leaves after its last record.
	longTail = 8192
)

// Tail reads the last record and all after it, up to Last. If the log holds no
// record, it reads what follows fallback's Last, provided that is this stream.
//
// It asks the stream's leader for each message, because direct gets and consumers
// may be served by a replica that is behind.
//
// But the leader's answer is a third larger than the message, and may be too large to pass a leaf node.
// So a remote log tries direct gets first, and asks the leader whenever one finds nothing. That is safe
// because a sequence never changes its message: an old record with all that follows it is as good as the last.
func (l *Log) Tail(ctx context.Context, fallback Extent) (Tail, error) {
	if !l.readsDirect() {
		return l.tail(ctx, fallback, l.get)
	}
	tail, err := l.tail(ctx, fallback, l.getDirect)
	if n := len(tail.Entries); err == nil && n > 0 && tail.Entries[n-1].Seq < tail.Last {
		return l.tail(ctx, fallback, l.get) // a later record may lie beyond the gap
	}
	return tail, err
}

// LastRecord returns a Tail that holds only the last record, if any, of a stream that Inspect found.
// It changes nothing. Through a leaf node, the record may be an earlier one.
//
// A record can take several messages. wholeFrom says whether a message is only a part of one, and at which
// sequence the last whole record begins. In that case the Tail runs from that sequence to the last part.
func LastRecord(
	ctx context.Context, nc *nats.Conn, cfg Config, info *jetstream.StreamInfo, wholeFrom func([]byte) (uint64, bool),
) (Tail, error) {
	js, err := streamspec.JetStream(nc, cfg.Domain)
	if err != nil {
		return Tail{}, err
	}
	l := &Log{js: js, cfg: cfg, info: info, remote: streamspec.Remote(nc, cfg.Domain, info)}
	get := l.get
	if l.readsDirect() {
		get = l.getDirect
	}
	record, err := get(ctx, getRequest{LastFor: l.recordSubject()})
	if first, isPart := wholeFrom(record.Record); isPart && first != 0 {
		l.last = record.Seq
		return l.TailFrom(ctx, first, Extent{})
	}
	tail := Tail{Extent: l.extentOf(info)}
	if record.Seq != 0 {
		tail.Entries = []Entry{record}
	}
	return tail, err
}

// readsDirect reports whether to try direct gets before asking the leader.
func (l *Log) readsDirect() bool { return l.remote && l.info.Config.AllowDirect }

// A getter returns the zero Entry if there is no such message.
type getter func(context.Context, getRequest) (Entry, error)

func (l *Log) tail(ctx context.Context, fallback Extent, get getter) (Tail, error) {
	tail := Tail{Extent: l.extentOf(l.info)}
	record, err := get(ctx, getRequest{LastFor: l.recordSubject()})
	if err != nil {
		return Tail{}, err
	}
	after := fallback.Last
	switch {
	case record.Seq != 0:
		// A writer that is still at work may have added the record since the log was opened.
		l.last = max(l.last, record.Seq)
		tail.Last = l.last
		tail.Entries = []Entry{record}
		after = record.Seq
	case !fallback.Created.Equal(tail.Created) || after+1 < tail.First:
		return tail, nil
	}
	// The size of a message is known only once it is read. So the first round
	// is small, and each round's largest message sets the width of the next.
	width, n := 4, uint64(4)
	for after < tail.Last {
		entries, err := getRange(ctx, get, after+1, min(tail.Last-after, n), width)
		if err != nil {
			return Tail{}, err
		}
		largest := 1
		for _, e := range entries {
			if e.Seq == 0 {
				return tail, nil
			}
			tail.add(e)
			largest = max(largest, e.size)
		}
		after += uint64(len(entries))
		width = min(max(tailBytes/largest, 1), tailRequests)
		n = min(uint64(width*width), 16*n)
	}
	return tail, nil
}

// add appends e. In a very long tail it folds each run of other publishers' messages into one entry, to bound the memory.
func (t *Tail) add(e Entry) {
	if n := len(t.Entries); n >= longTail && e.foreign() && t.Entries[n-1].foreign() {
		e.More = t.Entries[n-1].More + 1
		t.Entries = t.Entries[:n-1]
	}
	t.Entries = append(t.Entries, e)
}

func (e Entry) foreign() bool { return e.Record == nil && e.ID == "" }

// getRange reads n messages, width of them at a time.
func getRange(ctx context.Context, get getter, first, n uint64, width int) ([]Entry, error) {
	entries := make([]Entry, n)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(width)
	for i := range n {
		g.Go(func() (err error) {
			entries[i], err = get(ctx, getRequest{Seq: first + i})
			return err
		})
	}
	return entries, g.Wait()
}

type getRequest struct {
	Seq     uint64 `json:"seq,omitempty"`
	LastFor string `json:"last_by_subj,omitempty"`
}

// get asks the stream's leader.
func (l *Log) get(ctx context.Context, req getRequest) (Entry, error) {
	var resp struct {
		Message struct {
			Subject string `json:"subject"`
			Seq     uint64 `json:"seq"`
			Header  []byte `json:"hdrs"`
			Data    []byte `json:"data"`
		} `json:"message"`
	}
	err := l.request(ctx, "STREAM.MSG.GET", req, &resp)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, l.explainRead(err)
	}
	msg := resp.Message
	var header nats.Header
	if len(msg.Header) > 0 {
		header, err = nats.DecodeHeadersMsg(msg.Header)
		if err != nil {
			return Entry{}, fmt.Errorf("message %d of %s: %w", msg.Seq, l.name(), err)
		}
	}
	return l.entry(msg.Seq, msg.Subject, header, msg.Data), nil
}

// getDirect asks any replica, and the leader for what that one lacks.
func (l *Log) getDirect(ctx context.Context, req getRequest) (Entry, error) {
	// The request goes in the body even for the last message of a subject. The form that names the subject takes another permission.
	body, err := json.Marshal(req)
	if err != nil {
		return Entry{}, err
	}
	direct, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	msg, err := l.js.Conn().RequestWithContext(direct, l.api("DIRECT.GET"), body)
	if errors.Is(err, nats.ErrNoResponders) {
		return l.get(ctx, req)
	} else if err != nil {
		return Entry{}, l.explainRead(fmt.Errorf("DIRECT.GET of %s: %w", l.name(), err))
	}
	seq, seqErr := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
	stored, timeErr := time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
	// A mirror can answer too, and so can a replica that has yet to hear that the stream was purged or made anew.
	ours := msg.Header.Get(jetstream.StreamHeader) == l.name() && !stored.Before(l.info.Created)
	if seqErr != nil || timeErr != nil || !ours || seq < l.info.State.FirstSeq || seq > l.info.State.LastSeq {
		return l.get(ctx, req)
	}
	return l.entry(seq, msg.Header.Get(jetstream.SubjectHeader), msg.Header, msg.Data), nil
}

func (l *Log) entry(seq uint64, subject string, header nats.Header, data []byte) Entry {
	if subject == l.recordSubject() {
		return Entry{Seq: seq, size: len(data), Record: append([]byte{}, data...)}
	}
	return Entry{
		Seq: seq, size: len(data),
		ID: header.Get(event.HeaderID), Commit: header.Get(headerCommit) != "",
		Witness: header.Get(headerWitness), Clock: header.Get(event.HeaderClock),
	}
}

func (l *Log) explainRead(err error) error {
	if l.remote && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w; if a leaf node logs \"maximum payload exceeded\", "+
			"raise its max_payload to half as much again as the hub's", err)
	}
	return explain(err)
}
