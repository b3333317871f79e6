package record

import "time"

// Incident is something that has happened, and that operators should know of.
type Incident struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}
