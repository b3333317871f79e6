package orders

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/store"
)

func TestAnUnconfirmedOrderSaysWhyNobodyLeads(t *testing.T) {
	const cause = "message 15 of the stream is damaged"
	observer := observe.New(observe.Options{})
	observer.Update(observe.Turn{Self: store.Member{Member: api.Member{State: api.Halted}, Error: cause}})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := New(config.Config{}, observer, nil).confirm(ctx, notFollowed, func(observe.State) bool { return false })
	if !errors.Is(err, api.ErrUnconfirmed) || !strings.Contains(err.Error(), cause) {
		t.Errorf("the order ends with %v", err)
	}
}
