// Package object reads the events that were too large for a message, and so lie in a JetStream object store.
//
// It does not retry. A replica of the store can lack an object that has only just been stored, so a caller may try again.
package object

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

// fetchTimeout replaces the client's default of a few seconds, which is too short for the largest events.
const fetchTimeout = time.Minute

// Fetch returns the body of the event that o points to. If that is gone,
// the error is [jetstream.ErrObjectNotFound] or [jetstream.ErrBucketNotFound].
func Fetch(ctx context.Context, js jetstream.JetStream, o event.Object) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	bucket, err := js.ObjectStore(ctx, o.Bucket)
	if err != nil {
		return nil, err
	}
	return bucket.GetBytes(ctx, o.Name)
}
