package row

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/quote"
)

// Native is a type of MariaDB's that is stored and logged as another. It is zero for any other type.
type Native uint8

// The native types.
const (
	NativeUUID Native = iota + 1
	NativeInet
	NativeJSON
)

// Type returns that of the values which Convert gives.
func (n Native) Type() Type {
	if n == NativeJSON {
		return TypeJSON
	}
	return TypeChar
}

// Convert returns a stored value as SELECT shows it. Its bytes are appended to arena.
func (n Native) Convert(v Value, arena []byte) (Value, []byte) {
	start := len(arena)
	kind := Text
	switch {
	case v.Kind == Absent, v.Kind == Null:
		return v, arena
	case n == NativeJSON:
		kind, arena = JSON, appendCompact(arena, &v)
	case n == NativeUUID:
		arena = append(arena, uuid.UUID(v.Bytes).String()...)
	case len(v.Bytes) == 4:
		arena = netip.AddrFrom4([4]byte(v.Bytes)).AppendTo(arena)
	default:
		arena = appendInet6(arena, [16]byte(v.Bytes))
	}
	return Value{Kind: kind, Bytes: arena[start:]}, arena
}

// appendCompact makes a string of a text that is no JSON. MariaDB takes some such, and checks can be switched off.
func appendCompact(dst []byte, v *Value) []byte {
	text := v.Bytes
	if v.Kind == LongText {
		text = nil
		v.Pieces(func(piece []byte) { text = append(text, piece...) })
	}
	document := bytes.NewBuffer(dst)
	if !utf8.Valid(text) || json.Compact(document, text) != nil {
		return quote.JSON(dst, text)
	}
	return document.Bytes()
}

// appendInet6 differs from RFC 5952 as MariaDB does: it shortens even one group of zeros, and writes ::1.2.3.4.
func appendInet6(dst []byte, addr [16]byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return uint64(addr[2*i])<<8 | uint64(addr[2*i+1]) }
	var gapStart, gapEnd int
	for i, start := 0, 0; i < groups; i++ {
		if group(i) != 0 {
			start = i + 1
		} else if i+1-start > gapEnd-gapStart {
			gapStart, gapEnd = start, i+1
		}
	}
	endsInIPv4 := gapStart == 0 && (gapEnd == 6 || gapEnd == 5 && group(5) == 0xffff)
	for i := 0; i < groups; i++ {
		switch {
		case i == gapStart && gapEnd > gapStart:
			dst = append(dst, "::"...)
			i = gapEnd - 1
			continue
		case i > 0 && i != gapEnd:
			dst = append(dst, ':')
		}
		if i == 6 && endsInIPv4 {
			return netip.AddrFrom4([4]byte(addr[12:])).AppendTo(dst)
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}
