package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket names the object store for events too large for a message.
func (l *Log) Bucket() string { return l.name() }

// Object is an event that is too large for a message.
type Object struct {
	Name string
	Data io.Reader
	Size int
	// ID and Seq are those of the message that is to point to it.
	ID  string
	Seq uint64
}

// The keys in an object's metadata that say which message points to it.
const (
	metadataID  = "binlogd.id"
	metadataSeq = "binlogd.sequence"
)

// Store puts data in the bucket, which it creates to expire with the stream.
// The data belongs to no message, so it stays until it expires.
func (l *Log) Store(ctx context.Context, name string, data []byte) error {
	if err := l.ensureBucket(ctx); err != nil {
		return err
	}
	return l.put(ctx, jetstream.ObjectMeta{Name: name}, bytes.NewReader(data), len(data))
}

// StoreObject is Store for an object that a message is to point to. Call it only
// after an Append, and before that of the object's message.
//
// The first call removes the objects that earlier writers stored for messages which the stream
// never took. So however many runs try to store an object, at most one copy of it is left.
func (l *Log) StoreObject(ctx context.Context, o Object) error {
	if err := l.ensureBucket(ctx); err != nil {
		return err
	}
	if !l.swept {
		if err := l.sweep(ctx); err != nil {
			return explain(fmt.Errorf("remove unused objects from %s: %w", l.Bucket(), err))
		}
		l.swept = true
	}
	meta := jetstream.ObjectMeta{
		Name:     o.Name,
		Metadata: map[string]string{metadataID: shortID(o.ID), metadataSeq: strconv.FormatUint(o.Seq, 10)},
	}
	return l.put(ctx, meta, o.Data, o.Size)
}

func (l *Log) ensureBucket(ctx context.Context) error {
	if l.objects != nil {
		return nil
	}
	if err := l.openBucket(ctx); err != nil {
		return explain(fmt.Errorf("open object store %s: %w", l.Bucket(), err))
	}
	return nil
}

func (l *Log) put(ctx context.Context, meta jetstream.ObjectMeta, data io.Reader, size int) error {
	const chunk = 128 << 10
	// One timeout for each few megabytes lets a large object through a slow link.
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout*time.Duration(1+size>>22))
	defer cancel()
	meta.Opts = &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(chunk, l.js.Conn().MaxPayload()))}
	if _, err := l.objects.Put(ctx, meta, data); err != nil {
		return explain(fmt.Errorf("store object in %s: %w", l.Bucket(), err))
	}
	return nil
}

// shortID keeps an object's description small. An id can be long, because that of a snapshot's row holds the row's key.
func shortID(id string) string { return id[:min(len(id), 256)] }

// sweep removes objects from the newest backwards, until it reaches one that a message points to.
func (l *Log) sweep(ctx context.Context) error {
	bucket, err := l.js.Stream(ctx, "OBJ_"+l.Bucket())
	if err != nil {
		return err
	}
	for {
		subjects, err := l.newestUnused(ctx, bucket)
		if err != nil || len(subjects) == 0 {
			return err
		}
		// A successor stores objects only after it has appended. So if the stream has not moved, this object is not a successor's.
		extent, err := l.Extent(ctx)
		if err != nil {
			return err
		}
		if extent.Last != l.last {
			return ErrFenced
		}
		for _, subject := range subjects {
			if err := bucket.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
				return err
			}
		}
	}
}

// newestUnused returns the subjects of the bucket's last object, or nil if a message may point to it.
// An object's chunks come first and its description last, each under a subject of its own.
func (l *Log) newestUnused(ctx context.Context, bucket jetstream.Stream) ([]string, error) {
	chunks := "$O." + l.Bucket() + ".C."
	last, err := bucket.GetLastMsgForSubject(ctx, "$O."+l.Bucket()+".>")
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case last.Time.Before(l.info.Created):
		return nil, nil // a mirror of an earlier stream may still point to it
	case strings.HasPrefix(last.Subject, chunks):
		// A replica that is behind may not have the description yet. Only the leader knows the last sequence.
		info, err := bucket.Info(ctx)
		if err != nil || info.State.LastSeq != last.Sequence {
			return nil, err
		}
		return []string{last.Subject}, nil
	}
	var info jetstream.ObjectInfo
	if err := json.Unmarshal(last.Data, &info); err != nil {
		return nil, fmt.Errorf("read the description of an object: %w", err)
	}
	used, err := l.pointsTo(ctx, info.Metadata)
	if err != nil || used {
		return nil, err
	}
	return []string{last.Subject, chunks + info.NUID}, nil
}

// pointsTo reports whether the stream may have, or have had, the message that an object's metadata names.
func (l *Log) pointsTo(ctx context.Context, metadata map[string]string) (bool, error) {
	seq, err := strconv.ParseUint(metadata[metadataSeq], 10, 64)
	if err != nil {
		return true, nil // an object that names no message is left alone
	}
	if seq > l.last {
		return false, nil
	}
	entry, err := l.get(ctx, getRequest{Seq: seq})
	return entry.Seq == 0 || shortID(entry.ID) == metadata[metadataID], err
}
