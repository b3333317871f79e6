package api

import "time"

// Activity is what an environment has lately been doing.
type Activity struct {
	// At is the time on the answering replica's clock.
	At time.Time `json:"at"`
	// Unavailable says why the leader could not be asked. Traffic and the
	// gauges are then nil, and Changes are those that this replica saw.
	Unavailable string   `json:"unavailable"`
	Traffic     *Traffic `json:"traffic"`
	Gauges
	// Changes has the oldest first.
	Changes []Change `json:"changes"`
}

// Traffic is what the leader's process has published. Rates span the last few seconds.
type Traffic struct {
	Events          uint64  `json:"events"`
	EventsPerSecond float64 `json:"events_per_second"`
	BytesPerSecond  float64 `json:"bytes_per_second"`
	// Tables has the busiest, by rate and then by count.
	Tables []TableTraffic `json:"tables"`
}

// TableTraffic is one table's share of Traffic.
type TableTraffic struct {
	DB              string  `json:"db"`
	Table           string  `json:"table"`
	Events          uint64  `json:"events"`
	EventsPerSecond float64 `json:"events_per_second"`
}

// Change is an environment's move to another state or leader.
type Change struct {
	At     time.Time `json:"at"`
	State  State     `json:"state"`
	Leader string    `json:"leader"`
	Reason string    `json:"reason"`
	// By is who ordered a disconnect or a switchover.
	By string `json:"by"`
}
