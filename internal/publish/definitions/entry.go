package definitions

import (
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
)

// formatVersion is that of the entries. Fields are added without raising it.
const formatVersion = 1

// entry is what the log stores, as compressed JSON. It has one of the fields after Lineage.
type entry struct {
	Version int    `json:"v"`
	Lineage string `json:"lineage"`

	// State is a share of the definitions of the base that follows.
	State   []schema.Change `json:"state,omitempty"`
	Base    *base           `json:"base,omitempty"`
	DDL     *ddl            `json:"ddl,omitempty"`
	Finding *finding        `json:"finding,omitempty"`
}

// base begins a lineage, or sums one up so far.
type base struct {
	// From holds the transactions after which its definitions hold.
	From gtid.Set `json:"from"`
	// First is the sequence at which its State entries begin.
	First uint64 `json:"first"`
	// Prior is the sequence of the base before it in the log, of any lineage. It is zero if there is none.
	Prior uint64 `json:"prior,omitempty"`
	// Continues is set on a lineage's first base if an earlier lineage followed the same history.
	Continues position.Definitions `json:"continues,omitzero"`
}

// ddl is what the statements of one transaction did.
type ddl struct {
	Transaction gtid.GTID       `json:"transaction"`
	Changes     []schema.Change `json:"changes"`
}

// finding is a definition that the binlog does not give. Its place is told by From, and not by where it lies in the log.
type finding struct {
	// From holds the transactions after which it holds.
	From   gtid.Set      `json:"from"`
	Change schema.Change `json:"change"`
	// By is the operator who supplied it. It is empty for one from the catalogue.
	By string `json:"by,omitempty"`
}

// precedes reports whether the finding holds at the start of transaction g, given that read holds g and all before it.
func (f finding) precedes(g gtid.GTID, read gtid.Set) bool {
	return read.Covers(f.From) && !f.From.Contains(g)
}

func (e entry) encode() ([]byte, error) {
	e.Version = formatVersion
	data, err := json.Marshal(e)
	if err != nil {
		return nil, fmt.Errorf("encode table definitions: %w", err)
	}
	return zstd.EncodeTo(nil, data), nil
}

func (l *Log) decode(seq uint64, compressed []byte) (entry, error) {
	var e entry
	data, err := zstd.DecodeTo(nil, compressed)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	switch {
	case e.Version > formatVersion:
		return e, fault.Halt(fault.NATS,
			"message %d of stream %s has format version %d, and this release knows %d; run the release that wrote it",
			seq, l.name, e.Version, formatVersion)
	case err != nil:
		return e, fault.Halt(fault.NATS, "message %d of stream %s is damaged (%w); delete that stream, and binlogd reads the catalogue again",
			seq, l.name, err)
	}
	return e, nil
}
