package protocol

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/wait"
)

const (
	// lockTTL is how long the lock lasts after an instance has died while holding it.
	lockTTL   = 10 * time.Second
	lockPause = 200 * time.Millisecond
)

// ErrLocked says that another instance is amending the durable.
var ErrLocked = errors.New("another instance holds the lock")

// AwaitLock repeats f while another instance holds the lock.
func AwaitLock(ctx context.Context, f func() error) error {
	for began := time.Now(); ; {
		err := f()
		if !errors.Is(err, ErrLocked) || time.Since(began) > lockTTL || !wait.For(ctx, lockPause) {
			return err
		}
	}
}

// Locked calls f under a lock that all of a durable's instances share, or returns ErrLocked.
//
// NATS cannot compare and swap a consumer, so two instances that amended the durable at once would undo each other's
// changes. But it refuses to create a consumer twice with different settings, so a consumer that nobody reads can be the lock.
func Locked(ctx context.Context, stream jetstream.Stream, durable string, f func(context.Context) error) error {
	lock := jetstream.ConsumerConfig{
		Name: durable + "~lock", Description: rand.Text(), InactiveThreshold: lockTTL, DeliverPolicy: jetstream.DeliverNewPolicy,
		Replicas: stream.CachedInfo().Config.Replicas, // on one server alone, it would not expire while that is down
	}
	// The work ends well before the lock does, and a stop does not leave the lock behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTTL/2)
	defer cancel()
	if _, err := stream.CreateConsumer(ctx, lock); errors.Is(err, jetstream.ErrConsumerExists) {
		return ErrLocked
	} else if err != nil {
		return fmt.Errorf("create the consumer %s as a lock: %w", lock.Name, err)
	}
	// Past the deadline this sends nothing, so the lock stays while an update may be on its way.
	defer func() { _ = stream.DeleteConsumer(ctx, lock.Name) }()
	return f(ctx)
}
