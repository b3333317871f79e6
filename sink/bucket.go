package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// These sizes apply only if the account demands a limit on each stream.
const (
	wantedBucket   = 256 << 20 // has room for the largest event
	smallestBucket = 1 << 20
)

// ReserveBucket creates the bucket ahead of need, so that it has its place among the account's streams.
// It takes no storage, and so fails if the account demands a size.
func (l *Log) ReserveBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	_, err := l.js.ObjectStore(ctx, l.Bucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		_, err = l.js.CreateObjectStore(ctx, l.bucketConfig())
	}
	return err
}

func (l *Log) bucketConfig() jetstream.ObjectStoreConfig {
	return jetstream.ObjectStoreConfig{
		Bucket:      l.Bucket(),
		Description: "Events too large for stream " + l.name(),
		TTL:         l.info.Config.MaxAge,
		Replicas:    l.info.Config.Replicas,
	}
}

func (l *Log) openBucket(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	objects, err := l.js.ObjectStore(ctx, l.Bucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		l.objects, err = l.createBucket(ctx)
		return err
	}
	if err != nil {
		return err
	}
	stream, err := l.js.Stream(ctx, "OBJ_"+l.Bucket())
	if err != nil {
		return err
	}
	if c := stream.CachedInfo().Config; c.PersistMode == jetstream.AsyncPersistMode {
		return fmt.Errorf("%w: %s has persist_mode async, so it acknowledges what it has not stored; recreate it without", ErrUnfit, c.Name)
	}
	l.objects = objects
	return nil
}

// createBucket sets no size unless the account demands one, since a full bucket stops the log.
func (l *Log) createBucket(ctx context.Context) (jetstream.ObjectStore, error) {
	want := l.bucketConfig()
	objects, err := l.js.CreateObjectStore(ctx, want)
	if hasCode(err, codeNeedsLimit) {
		// Reading the account's limits takes a permission that binlogd may lack. So it halves the size until the server agrees.
		for want.MaxBytes = max(l.info.Config.MaxBytes, wantedBucket); want.MaxBytes >= smallestBucket; want.MaxBytes /= 2 {
			objects, err = l.js.CreateObjectStore(ctx, want)
			if !hasCode(err, codeNoStorage, codeOverStreamCap) {
				break
			}
		}
	}
	// The usual remedies name settings, which do not apply to the bucket.
	if hasCode(err, codeNoStorage, codeOverStreamCap, codeNoPeers) {
		return nil, fmt.Errorf("%w: %w; bring up any server that is down, raise the storage limit of the account or the server, "+
			"or lower max_bytes of stream %s to leave room", ErrUnfit, err, l.name())
	}
	return objects, err
}
