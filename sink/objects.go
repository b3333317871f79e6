package sink

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket names the object store for events too large for a message.
func (l *Log) Bucket() string { return l.name() }

// Store puts data in the bucket, which it creates to expire with the stream.
func (l *Log) Store(ctx context.Context, name string, data io.Reader, size int) error {
	if l.objects == nil {
		if err := l.openBucket(ctx); err != nil {
			return explain(fmt.Errorf("open object store %s: %w", l.Bucket(), err))
		}
	}
	const chunk = 128 << 10
	// One timeout for each few megabytes lets a large object through a slow link.
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout*time.Duration(1+size>>22))
	defer cancel()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(chunk, l.js.Conn().MaxPayload()))}}
	if _, err := l.objects.Put(ctx, meta, data); err != nil {
		return explain(fmt.Errorf("store object in %s: %w", l.Bucket(), err))
	}
	return nil
}
