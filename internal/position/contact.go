package position

import (
	"slices"
	"time"
)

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

// Holds reports whether c, which may be nil, is a contact with the source that has these addresses and a server of that
// identity. It is not if source.url has been corrected to another database.
func (c *Contact) Holds(addrs []string, server string) bool {
	return c != nil && (c.Server == server || slices.Contains(addrs, c.Addr))
}
