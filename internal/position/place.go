package position

import (
	"encoding/binary"
	"encoding/json"
	"hash/fnv"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Place is a point in one server's binlog files, with only finished transactions before it.
// It spares that server a scan of the file. It also shows when the server was reset and has used the same GTIDs again.
type Place struct {
	Server string
	File   string
	// Created is when the file was begun, in Unix seconds.
	Created uint32
	Offset  uint64
}

// Stamp tells the place's file from others of the same name: another server's, or one from before a reset.
// Ids hold it, so it must never change.
func (p Place) Stamp() uint64 {
	digest := fnv.New64a()
	_, _ = digest.Write(binary.BigEndian.AppendUint32(nil, p.Created))
	_, _ = digest.Write([]byte(p.Server))
	return digest.Sum64()
}

// Before returns all that precedes the place, in the File flavour. It is empty if that cannot name the place.
func (p Place) Before() gtid.Set {
	file, err := gtid.ParseLogFile(p.File)
	if err != nil || p.Offset > gtid.MaxOffset {
		return gtid.Set{}
	}
	return file.Before(p.Offset)
}

// Reach notes that the binlog has been read up to a place.
//
// In the File flavour that moves Done too. There the place never goes back, although the reading does for an open XA
// transaction, because the creation time of the newest file is what vouches for Done.
func (p *Position) Reach(place Place) {
	if !p.ByFile() {
		p.Place = place
		return
	}
	// A file has no creation time until its head has been read.
	if before := place.Before(); place.Created != 0 && before.Covers(p.Place.Before()) {
		p.Place = place
		p.Done = p.Done.Union(before)
	}
}

// storedPlace is a Place in JSON. Format version 1 gives an offset 32 bits, so the rest has a field of its own.
type storedPlace struct {
	Server     string `json:"server"`
	File       string `json:"file"`
	Created    uint32 `json:"created"`
	Offset     uint32 `json:"offset"`
	OffsetHigh uint32 `json:"offset_high,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (p Place) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedPlace{
		Server: p.Server, File: p.File, Created: p.Created, Offset: uint32(p.Offset), OffsetHigh: uint32(p.Offset >> 32),
	})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Place) UnmarshalJSON(data []byte) error {
	var stored storedPlace
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	offset := uint64(stored.OffsetHigh)<<32 | uint64(stored.Offset)
	*p = Place{Server: stored.Server, File: stored.File, Created: stored.Created, Offset: offset}
	return nil
}
