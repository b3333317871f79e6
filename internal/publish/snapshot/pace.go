package snapshot

import (
	"cmp"
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/wait"
)

// Pacer keeps a backfill from getting far ahead of its consumer, and from pushing unread events out of the stream.
type Pacer interface {
	Room(ctx context.Context, consumer string) (Room, error)
}

// Room says whether a backfill may publish another chunk.
type Room struct {
	// Bytes is the most that the chunk may take. It is zero if there is an Obstacle.
	Bytes    int
	Obstacle string
	// Progress changes whenever the obstacle has moved.
	Progress uint64
}

// stalledError is why a backfill makes way for other snapshots.
type stalledError string

func (e stalledError) Error() string { return string(e) }

// A backfill that has not moved for reportAfter says so, and after yieldAfter it does not hold up others any longer.
const (
	reportAfter = 2 * time.Second
	yieldAfter  = 15 * time.Second
)

// awaitRoom waits until there is room for a chunk, and lowers the limit to fit.
func (r *reader) awaitRoom(ctx context.Context, consumer string) error {
	var progress uint64
	movedAt := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		room, err := r.pacer.Room(ctx, consumer)
		if err != nil {
			room.Obstacle = "the consumers cannot be measured: " + err.Error()
		} else if room.Progress != progress {
			progress, movedAt = room.Progress, time.Now()
		}
		switch still := time.Since(movedAt); {
		case room.Obstacle == "":
			const guessedRowSize = 16 << 10
			r.limit = min(r.limit, max(room.Bytes/cmp.Or(r.rowSize, guessedRowSize), 1))
			return r.connect(ctx)
		case still > yieldAfter && r.merger.othersWait():
			return stalledError("it has made way for other snapshots, since " + room.Obstacle + "; ask for it again")
		case still > reportAfter:
			r.disconnect() // the server would end it anyway
			if err := r.merger.stall(ctx, room.Obstacle); err != nil {
				return err
			}
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
