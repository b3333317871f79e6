package position

import "github.com/binlogd/binlogd/internal/gtid"

// Definitions says where the tables' definitions at a position are kept. It is zero if they have not been followed.
// A release that does not follow them drops it from its records, so its work is never mistaken for followed.
type Definitions struct {
	// Lineage names an unbroken following of the binlog.
	Lineage string `json:"lineage"`
	// Through is how far that got. It is set once the position has been moved away from it.
	Through *gtid.Set `json:"through,omitempty"`
}

// endedAt returns d for a position that is moved away from done.
func (d Definitions) endedAt(done gtid.Set) Definitions {
	if d.Lineage != "" && d.Through == nil {
		d.Through = new(done.Clone())
	}
	return d
}
