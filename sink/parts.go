package sink

import "context"

// TailFrom is Tail for a log whose records can take several messages. The last
// whole one begins at first, which is zero if there is none.
func (l *Log) TailFrom(ctx context.Context, first uint64, fallback Extent) (Tail, error) {
	return l.tail(ctx, fallback, func(ctx context.Context, req getRequest) (Entry, error) {
		switch {
		case req.LastFor == "":
			return l.get(ctx, req)
		case first == 0:
			return Entry{}, nil
		}
		return l.get(ctx, getRequest{Seq: first})
	})
}
