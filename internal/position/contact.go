package position

import "time"

// Contact is the moment when binlogd first logged in to its source. A start from "latest" means that moment, however long
// it then takes to stream.
type Contact struct {
	// Time is by the server's clock.
	Time time.Time `json:"time"`
	// Addr and Server are the server's address and identity.
	Addr   string `json:"address"`
	Server string `json:"server"`
	// End is where its binlog ended, as source.start would say it. It is nil if that could not be read.
	End *string `json:"end,omitempty"`
	// NoBinlog is set if the binlog was off.
	NoBinlog bool `json:"no_binlog,omitempty"`
}
