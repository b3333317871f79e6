package sink

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

func (l *Log) openBucket(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	l.objects, err = l.js.ObjectStore(ctx, l.Bucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		l.objects, err = l.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket:      l.Bucket(),
			Description: "Events too large for stream " + l.name(),
			TTL:         l.info.Config.MaxAge,
			Replicas:    l.info.Config.Replicas,
		})
	}
	return err
}
