package gauge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

// EarlyExpiry returns a warning if an environment's large events expire before
// the messages that point to them, which last for maxAge, or for ever if that is zero.
func EarlyExpiry(ctx context.Context, js jetstream.JetStream, env string, maxAge time.Duration) (string, error) {
	name := "OBJ_" + event.StreamName(env)
	objects, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("look up stream %s: %w", name, err)
	}
	age := objects.CachedInfo().Config.MaxAge
	if age == 0 || maxAge != 0 && age >= maxAge {
		return "", nil
	}
	return fmt.Sprintf("the rows of large events expire after %s, before their messages do; set max_age of stream %s to %s", age, name,
		maxAge), nil
}
