// Package api holds the documents of the admin API, which a replica fills in,
// the HTTP server sends and the commands read.
//
// It does no I/O. The JSON names are part of the API, so they never change.
package api

import (
	"slices"
	"time"
)

// State is a stage in a replica's life.
type State string

// The states of a replica. Leaderless is a state of an environment only.
const (
	Starting   State = "starting"
	Standby    State = "standby"
	Connecting State = "connecting"
	Streaming  State = "streaming"
	// Behind is streaming from a replica that is behind its own primary.
	Behind       State = "behind"
	Disconnected State = "disconnected"
	Halted       State = "halted"
	Stopping     State = "stopping"
	Leaderless   State = "leaderless"
)

// Publishes reports whether a leader in this state passes on what its source sends.
func (s State) Publishes() bool { return s == Streaming || s == Behind }

// NoStandby is the warning of an environment in which no replica could take over.
const NoStandby = "no standby is running, so there is no failover; start another replica"

// Status describes an environment as one replica sees it.
type Status struct {
	Env        string  `json:"env"`
	Node       string  `json:"node"`
	State      State   `json:"state"`
	Leader     string  `json:"leader"`
	ServerID   uint32  `json:"server_id"`
	Position   string  `json:"position"`
	LagSeconds float64 `json:"lag_seconds"`
	// Error says what keeps the environment from streaming, and the remedy.
	Error string `json:"error"`
	// Remedy is nil unless Error names commands.
	Remedy   *Remedy `json:"remedy,omitempty"`
	EnvState State   `json:"env_state"`
	// Since is when the environment entered EnvState. For a disconnect or a halt, that can be under an earlier leader.
	Since      time.Time   `json:"since"`
	Disconnect *Disconnect `json:"disconnect"`
	Members    []Member    `json:"members"`
	// Warnings name what weakens the guarantee but does not stop the stream.
	Warnings []string `json:"warnings"`
	// Snapshots lists those that are queued or running, and the last few that are over.
	Snapshots []Snapshot `json:"snapshots"`
	// Hidden lists the columns that are hidden for having come from a hidden one.
	Hidden []HiddenColumn `json:"hidden_by_descent,omitempty"`
	// Searchable means that this replica has a token, and so searches for rows.
	Searchable bool `json:"searchable,omitempty"`
}

// HiddenColumn is a column that is hidden by descent. Columns are written as the settings take them.
type HiddenColumn struct {
	Column string `json:"column"`
	// From is empty if the binlog did not show where its values came from.
	From string `json:"from"`
	// Action is "omit", "mask" or "hash".
	Action string `json:"action"`
}

func (c HiddenColumn) String() string {
	how := map[string]string{"omit": "omitted", "mask": "masked", "hash": "hashed"}[c.Action]
	if c.From == "" {
		return c.Column + " is " + how + ", since a query that the binlog does not show has filled it"
	}
	return c.Column + " is " + how + ", since it may hold the values of " + c.From
}

// Member is one running replica.
type Member struct {
	Node    string `json:"node"`
	State   State  `json:"state"`
	Admin   string `json:"admin"`
	Version string `json:"version"`
	// Settings is a fingerprint of the settings that shape the stream.
	Settings string `json:"settings"`
	Leader   bool   `json:"leader"`
}

// SettingsDiffer reports whether some members would publish a different stream from others.
func (s Status) SettingsDiffer() bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Settings != s.Members[0].Settings })
}
