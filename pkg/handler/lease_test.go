package handler

import (
	"context"
	"errors"
	"testing"
	"time"
)

// That is what a process finds when it was frozen during a pull.
func TestADeliveryOlderThanTheAckWaitIsNotHandled(t *testing.T) {
	m := delivery{durable: &durable{ackWait: time.Minute}, asked: time.Now().Add(-time.Minute)}
	if err := m.hold(t.Context(), func(_, _ context.Context) error { return nil }); !errors.Is(err, errLeaseLost) {
		t.Errorf("got %v", err)
	}
}
