package record_test

import (
	"bytes"
	"testing"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

func TestFilesAndOffsetsHaveFormatVersion3(t *testing.T) {
	g := gtid.LogFile{Base: "binlog", Number: 42}.Transaction(1234)
	byFile := record.Record{Position: &position.Position{Done: g.Before()}}
	ordered := record.Control{Move: &record.Move{To: g.Before()}}
	switched := position.Position{Clock: position.Clock{Last: position.Tick{GTID: g}}}
	for name, data := range map[string][]byte{
		"a record":                       record.Encode(byFile),
		"a checkpoint":                   record.Checkpoint{Record: byFile}.Encode(),
		"a compressed record":            record.Compress(record.Encode(byFile)),
		"an order":                       record.Encode(ordered),
		"a record of that order":         record.Encode(record.Record{Control: ordered}),
		"a record just after the switch": record.Encode(record.Record{Position: &switched}),
	} {
		if _, err := record.Decode[record.Record](data); err != nil || !bytes.HasPrefix(data, []byte(`{"v":3,`)) {
			t.Errorf("%s is stored as %s: %v", name, data, err)
		}
	}
}
