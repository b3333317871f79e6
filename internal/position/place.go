package position

import "encoding/json"

// Place is a point in one server's binlog files, with only finished transactions before it.
// It spares that server a scan of the file. It also shows when the server was reset and has used the same GTIDs again.
type Place struct {
	Server string
	File   string
	// Created is when the file was begun, in Unix seconds.
	Created uint32
	Offset  uint64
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
