package record

import (
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// Drift holds what it takes to tell consumers of the rows that orders and settings have changed behind their backs.
// A run's first messages are those notices. A record with only its own Settings then follows them.
type Drift struct {
	// Settings are those that the consumers' copies were last right under. They are nil if no run has noted any.
	Settings *Settings `json:"settings,omitempty"`
	// Unread is the position that an order has moved away from. Any transactions between it and the present one were passed over.
	Unread *gtid.Set `json:"unread,omitempty"`
	// Unrelated means that the present position may be of another history than Unread.
	Unrelated bool `json:"unrelated,omitempty"`
	// SkipsDropped means that a list of Skips was given up, perhaps with the notices for some that had been passed over.
	SkipsDropped bool `json:"skips_dropped,omitempty"`
	// Series stands for a snapshot's id in those of the notices. Last is the TableKey of the last that is in the stream.
	Series string `json:"series,omitempty"`
	Last   string `json:"last,omitempty"`
	// Toward holds the settings of the run that began the series.
	Toward *Settings `json:"toward,omitempty"`
	// Abandoned lists the series that were left unfinished, the latest first. Each got further than those before it in the list.
	Abandoned []Abandoned `json:"abandoned,omitempty"`
}

// Abandoned says that the tables up to the TableKey Last have had their notices for Settings.
type Abandoned struct {
	Settings Settings `json:"settings"`
	Last     string   `json:"last"`
}

// Abandon ends the series, and keeps what it has told. A table that it called unselected is owed a notice even if the
// old settings come back.
func (d *Drift) Abandon() {
	if d.Toward != nil && d.Last != "" {
		further := slices.DeleteFunc(slices.Clone(d.Abandoned), func(a Abandoned) bool { return a.Last <= d.Last })
		d.Abandoned = slices.Insert(further, 0, Abandoned{Settings: *d.Toward, Last: d.Last})
	}
	d.Series, d.Last, d.Toward = "", "", nil
}

// Settings are those of a run that decide what consumers get of a table.
type Settings struct {
	Include  []string `json:"include"`
	Exclude  []string `json:"exclude,omitempty"`
	Omit     []string `json:"omit,omitempty"`
	Mask     []string `json:"mask,omitempty"`
	Hash     []string `json:"hash,omitempty"`
	Reveal   []string `json:"reveal,omitempty"`
	OmitOps  []string `json:"omit_ops,omitempty"`
	MaskText string   `json:"mask_text,omitempty"`
	// HashKey is a digest of the key.
	HashKey string `json:"hash_key,omitempty"`
	Native  bool   `json:"native,omitempty"`
	// Muted is set if NATS did not let the run publish notices.
	Muted bool `json:"muted,omitempty"`
}

// noteMove comes before an order changes the position.
func (r *Record) noteMove(m *Move) {
	if r.Position == nil {
		return
	}
	d := &r.Drift
	if d.Unread == nil {
		d.Unread = new(r.Position.Done.Clone())
	}
	d.Unrelated = d.Unrelated || m.Unrelated
	d.Abandon()
}

// Published notes that a message which is no change is in the stream.
func (r *Record) Published(id position.ReadID) {
	if id.Snapshot == r.Drift.Series {
		r.Drift.Last = id.Table
		return
	}
	r.Snapshots = r.Snapshots.Published(id)
}
