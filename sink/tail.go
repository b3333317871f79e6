package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/pkg/event"
)

// Entry is a stored message, less the body of an event.
type Entry struct {
	Seq    uint64
	Record []byte // nil for an event
	ID     string // empty for a record, and for a message that is not binlogd's
	Commit bool
	// Witness is what Message.Witness was.
	Witness string
}

// Tail is the end of a log.
type Tail struct {
	Extent
	// Entries run without a gap up to Last, unless messages were removed: then
	// they stop at the first that is missing.
	Entries []Entry
}

// Tail reads the last record and all after it, up to Last. If the log holds no
// record, it reads what follows fallback's Last, provided that is this stream.
//
// It asks the stream's leader for each message: direct gets and consumers may
// be served by a replica that is behind.
func (l *Log) Tail(ctx context.Context, fallback Extent) (Tail, error) {
	tail := Tail{Extent: l.extentOf(l.info)}
	record, err := l.get(ctx, getRequest{LastFor: l.recordSubject()})
	if err != nil {
		return Tail{}, err
	}
	after := fallback.Last
	switch {
	case record.Seq != 0:
		// A writer that is still at work may have added the record since the log was opened.
		l.last = max(l.last, record.Seq)
		tail.Last, tail.Entries, after = l.last, []Entry{record}, record.Seq
	case !fallback.Created.Equal(tail.Created) || after+1 < tail.First:
		return tail, nil
	}
	for after < tail.Last {
		entries, err := l.getRange(ctx, after+1, min(tail.Last-after, 1024))
		if err != nil {
			return Tail{}, err
		}
		if missing := slices.IndexFunc(entries, func(e Entry) bool { return e.Seq == 0 }); missing >= 0 {
			tail.Entries = append(tail.Entries, entries[:missing]...)
			break
		}
		tail.Entries = append(tail.Entries, entries...)
		after += uint64(len(entries))
	}
	return tail, nil
}

func (l *Log) getRange(ctx context.Context, first, n uint64) ([]Entry, error) {
	entries := make([]Entry, n)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(32)
	for i := range n {
		g.Go(func() (err error) {
			entries[i], err = l.get(ctx, getRequest{Seq: first + i})
			return err
		})
	}
	return entries, g.Wait()
}

type getRequest struct {
	Seq     uint64 `json:"seq,omitempty"`
	LastFor string `json:"last_by_subj,omitempty"`
}

// get returns the zero Entry if there is no such message.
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
		return Entry{}, explain(err)
	}
	msg := resp.Message
	entry := Entry{Seq: msg.Seq}
	if msg.Subject == l.recordSubject() {
		entry.Record = append([]byte{}, msg.Data...)
	} else if len(msg.Header) > 0 {
		header, err := nats.DecodeHeadersMsg(msg.Header)
		if err != nil {
			return Entry{}, fmt.Errorf("message %d of %s: %w", msg.Seq, l.name(), err)
		}
		entry.ID, entry.Commit = header.Get(event.HeaderID), header.Get(headerCommit) != ""
		entry.Witness = header.Get(headerWitness)
	}
	return entry, nil
}
