package record

import (
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// Descent is what has been learnt of where the values of hidden columns have gone. It is no part of the position:
// it only grows, so it holds for a replay too.
type Descent struct {
	Links *Links `json:"links,omitempty"`
	// Searched is the digest of the rules under which the catalogue was last searched for generated columns.
	Searched string `json:"searched,omitempty"`
}

// Column names a column. Without a Name it stands for each column of its table.
type Column struct {
	DB    string `json:"db"`
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
}

// Link says that a column may hold the values of another, which a setting hid. One between tables pairs their columns by name.
type Link struct {
	Column
	// Origin is zero if the binlog did not show where the values came from.
	// With only a Name it is dormant: a note of a statement that was judged, which hides nothing by itself.
	Origin Column `json:"origin,omitzero"`
	// Gone is set while the column does not exist. The link still holds, since a dump or a replay can bring the values back.
	Gone bool `json:"gone,omitempty"`
}

// Links is a list that never changes, oldest first. Every record repeats it, so it is encoded once, and compressed if long.
// A nil *Links is empty.
type Links struct {
	list    []Link
	encoded []byte
}

// NewLinks takes over list.
func NewLinks(list []Link) *Links {
	const longestPlain = 4 << 10
	encoded, _ := json.Marshal(list) // strings always encode
	if len(encoded) > longestPlain {
		encoded, _ = json.Marshal(zstd.EncodeTo(nil, encoded))
	}
	return &Links{list: list, encoded: encoded}
}

// List returns the links, which must not be changed.
func (l *Links) List() []Link {
	if l == nil {
		return nil
	}
	return l.list
}

// MarshalJSON writes an array, or a string with that array's zstd in base64.
func (l *Links) MarshalJSON() ([]byte, error) { return l.encoded, nil }

// UnmarshalJSON reads what MarshalJSON writes.
func (l *Links) UnmarshalJSON(data []byte) (err error) {
	l.encoded = append([]byte(nil), data...)
	var compressed []byte
	if data[0] == '"' && json.Unmarshal(data, &compressed) == nil {
		data, err = inflate(compressed)
	}
	if err != nil {
		return fmt.Errorf("the list of hidden columns: %w", err)
	}
	return json.Unmarshal(data, &l.list)
}
