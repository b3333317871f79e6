// Package wait sleeps in a way that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For reports whether d has passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
