package scan

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/row"
)

// Tokens writes keys as they stand in ids and records. Two keys have the same
// token if they have the same bytes. It is for one goroutine.
type Tokens struct {
	seal         *seal // nil unless the key's values must appear nowhere
	packed, text []byte
}

// NewTokens returns Tokens that are encrypted with hashKey, or plain if that is nil.
func NewTokens(hashKey config.HashKey) *Tokens { return &Tokens{seal: newSeal(hashKey)} }

// Of returns a token that is valid until the next call.
func (t *Tokens) Of(key []row.Value) []byte {
	t.packed = t.packed[:0]
	for i := range key {
		t.packed = binary.AppendUvarint(binary.AppendUvarint(t.packed, key[i].Num), uint64(len(key[i].Bytes)))
		t.packed = append(t.packed, key[i].Bytes...)
	}
	t.text = base64.RawURLEncoding.AppendEncode(t.text[:0], t.seal.encrypt(t.packed))
	return t.text
}

var errToken = Refuse("its stored cursor is damaged; ask for the table again")

// values reads a token of n columns. The values have no Kind.
func (t *Tokens) values(token string, n int) ([]row.Value, error) {
	packed, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		packed, err = t.seal.decrypt(packed)
	}
	if err != nil {
		return nil, errToken
	}
	key := make([]row.Value, n)
	for i := range key {
		num, a := binary.Uvarint(packed)
		size, b := binary.Uvarint(packed[max(a, 0):])
		if a <= 0 || b <= 0 || size > uint64(len(packed)-a-b) {
			return nil, errToken
		}
		packed = packed[a+b:]
		key[i] = row.Value{Num: num, Bytes: packed[:size]}
		packed = packed[size:]
	}
	return key, nil
}
