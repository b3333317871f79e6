package feed

import (
	"bytes"
	"encoding/json"

	"github.com/binlogd/binlogd/internal/quote"
)

// Row is the columns of an image or a key, in their order.
type Row []Column

// Column is a name and the JSON of its value.
type Column struct {
	Name  string
	Value json.RawMessage
}

// ParseRow reads a JSON object. It returns nil for anything else.
func ParseRow(object json.RawMessage) Row {
	d := json.NewDecoder(bytes.NewReader(object))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil
	}
	row := Row{}
	for d.More() {
		token, _ := d.Token()
		name, ok := token.(string)
		var value json.RawMessage
		if !ok || d.Decode(&value) != nil {
			break
		}
		row = append(row, Column{Name: name, Value: value})
	}
	return row
}

// Get returns a column's value, or nil if the row lacks it.
func (r Row) Get(name string) json.RawMessage {
	for _, c := range r {
		if c.Name == name {
			return c.Value
		}
	}
	return nil
}

// Names lists the columns.
func (r Row) Names() []string {
	names := make([]string, len(r))
	for i, c := range r {
		names[i] = c.Name
	}
	return names
}

// JSON undoes ParseRow.
func (r Row) JSON() json.RawMessage {
	if r == nil {
		return nil
	}
	object := []byte{'{'}
	for i, c := range r {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(quote.JSON(object, []byte(c.Name)), ':')
		object = append(object, c.Value...)
	}
	return append(object, '}')
}
