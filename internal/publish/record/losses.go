package record

import (
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

// Losses holds what leaders have seen durables lose. NATS keeps no trace of that, so a successor could not find it again.
type Losses struct {
	ByDurable map[string]Loss `json:"durables"`
}

// Loss is what one durable has lost.
type Loss struct {
	api.Loss
	// Created tells the durable from another of the same name.
	Created time.Time `json:"created"`
	// Latest is when the latest part of the loss was found.
	Latest time.Time `json:"latest"`
}
