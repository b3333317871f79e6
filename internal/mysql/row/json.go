package row

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/binlogd/binlogd/internal/quote"
)

// The types of values in MySQL's binary JSON.
const (
	jsonSmallObject = 0
	jsonLargeObject = 1
	jsonSmallArray  = 2
	jsonLargeArray  = 3
	jsonLiteral     = 4
	jsonInt16       = 5
	jsonUint16      = 6
	jsonInt32       = 7
	jsonUint32      = 8
	jsonInt64       = 9
	jsonUint64      = 10
	jsonDouble      = 11
	jsonString      = 12
	jsonOpaque      = 15
)

// maxDepth bounds recursion. MySQL allows 100 levels.
const maxDepth = 128

// jsonValue is a value in a binary document. data starts at the value and may
// run on past its end.
type jsonValue struct {
	typ  byte
	data []byte
}

// rootOf returns the top value of doc. An empty document, which a NOT NULL
// column holds when it was given no value, reads as null.
func rootOf(doc []byte) jsonValue {
	if len(doc) == 0 {
		return jsonValue{jsonLiteral, jsonNull[:]}
	}
	return jsonValue{doc[0], doc[1:]}
}

var jsonNull = [1]byte{0}

func (v jsonValue) isContainer() bool { return v.typ <= jsonLargeArray }
func (v jsonValue) isObject() bool    { return v.typ <= jsonLargeObject }

// container is an object or array: its count and size, an entry for each key,
// an entry for each value, then whatever the entries point to.
type container struct {
	data         []byte
	count        int
	width        int // of counts and offsets
	keys, values int // where the entries start
	header       int // where they end
}

func (c *container) open(v jsonValue) bool {
	c.width = 2 << (v.typ & 1)
	c.keys = 2 * c.width
	if len(v.data) < c.keys {
		return false
	}
	count, size := littleEndian(v.data[:c.width]), littleEndian(v.data[c.width:c.keys])
	if size > uint64(len(v.data)) || count > size {
		return false
	}
	c.data = v.data[:size]
	c.count = int(count)
	c.values = c.keys
	if v.isObject() {
		c.values += c.count * (c.width + 2)
	}
	c.header = c.values + c.count*(1+c.width)
	return c.header <= len(c.data)
}

func (c *container) key(i int) (key []byte, valid bool) {
	entry := c.data[c.keys+i*(c.width+2):]
	start := littleEndian(entry[:c.width])
	end := start + uint64(binary.LittleEndian.Uint16(entry[c.width:]))
	if end > uint64(len(c.data)) {
		return nil, false
	}
	return c.data[start:end], true
}

// value returns the i-th value, without data if its offset is out of bounds.
func (c *container) value(i int) jsonValue {
	entry := c.data[c.values+i*(1+c.width):]
	typ, slot := entry[0], entry[1:1+c.width]
	if typ >= jsonLiteral && typ <= jsonUint16 || c.width == 4 && (typ == jsonInt32 || typ == jsonUint32) {
		return jsonValue{typ, slot} // small enough to stand in place of its offset
	}
	return jsonValue{typ, c.data[min(littleEndian(slot), uint64(len(c.data))):]}
}

// printer writes binary JSON as the server prints it, less the spaces.
type printer struct {
	out []byte
	// budget is the input not yet printed. Offsets in a damaged document could
	// share their targets, and so make endless output from a few bytes.
	budget int
	// each, unless nil, takes the text from out whenever there is a piece of it.
	each func([]byte)
}

// flush hands the text to p.each, if there is a piece of it.
func (p *printer) flush() {
	if p.each != nil && len(p.out) >= pieceSize {
		p.each(p.out)
		p.out = p.out[:0]
	}
}

func (p *printer) quoted(s []byte) {
	p.out = append(p.out, '"')
	for len(s) > pieceSize {
		n := quote.Boundary(s, pieceSize)
		p.out = quote.Contents(p.out, s[:n])
		s = s[n:]
		p.flush()
	}
	p.out = append(quote.Contents(p.out, s), '"')
}

func appendDocument(dst, doc []byte) (out []byte, valid bool) {
	p := printer{out: dst, budget: len(doc)}
	valid = p.value(rootOf(doc), 0)
	return p.out, valid
}

func (p *printer) spend(n int) bool {
	p.budget -= n
	return p.budget >= 0
}

func (p *printer) value(v jsonValue, depth int) bool {
	p.flush()
	switch v.typ {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return p.container(v, depth)
	case jsonLiteral:
		if len(v.data) == 0 || v.data[0] > 2 {
			return false
		}
		p.out = append(p.out, [...]string{"null", "true", "false"}[v.data[0]]...)
		return true
	case jsonInt16, jsonUint16:
		return p.integer(v.data, 2, v.typ == jsonInt16)
	case jsonInt32, jsonUint32:
		return p.integer(v.data, 4, v.typ == jsonInt32)
	case jsonInt64, jsonUint64:
		return p.integer(v.data, 8, v.typ == jsonInt64)
	case jsonDouble:
		return len(v.data) >= 8 && p.double(math.Float64frombits(binary.LittleEndian.Uint64(v.data)))
	case jsonString:
		s, valid := p.counted(v.data)
		p.quoted(s)
		return valid
	case jsonOpaque:
		if len(v.data) == 0 {
			return false
		}
		raw, valid := p.counted(v.data[1:])
		return valid && p.opaque(v.data[0], raw)
	}
	return false
}

func (p *printer) container(v jsonValue, depth int) bool {
	var c container
	if depth > maxDepth || !c.open(v) || !p.spend(c.header) {
		return false
	}
	brackets := v.brackets()
	p.out = append(p.out, brackets[0])
	for i := range c.count {
		if i > 0 {
			p.out = append(p.out, ',')
		}
		if v.isObject() {
			if key, valid := c.key(i); !valid || !p.key(key) {
				return false
			}
		}
		if !p.value(c.value(i), depth+1) {
			return false
		}
	}
	p.out = append(p.out, brackets[1])
	return true
}

func (v jsonValue) brackets() string {
	if v.isObject() {
		return "{}"
	}
	return "[]"
}

func (p *printer) key(key []byte) bool {
	p.out = append(quote.JSON(p.out, key), ':')
	return p.spend(len(key))
}

func (p *printer) integer(data []byte, size int, signed bool) bool {
	if len(data) < size {
		return false
	}
	if n := littleEndian(data[:size]); signed {
		spare := 64 - 8*size
		p.out = strconv.AppendInt(p.out, int64(n<<spare)>>spare, 10)
	} else {
		p.out = strconv.AppendUint(p.out, n, 10)
	}
	return true
}

// double follows the server: plain digits from 1e-15 up to 1e15, and beyond that
// while there is a fraction; ".0" after a whole number; a bare exponent.
func (p *printer) double(f float64) bool {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return false
	}
	abs := math.Abs(f)
	whole := f == math.Trunc(f)
	if abs == 0 || abs >= 1e-15 && (abs < 1e15 || !whole) {
		p.out = strconv.AppendFloat(p.out, f, 'f', -1, 64)
		if whole {
			p.out = append(p.out, ".0"...)
		}
		return true
	}
	start := len(p.out)
	p.out = strconv.AppendFloat(p.out, f, 'e', -1, 64)
	if plus := bytes.IndexByte(p.out[start:], '+'); plus >= 0 {
		p.out = append(p.out[:start+plus], p.out[start+plus+1:]...)
	}
	return true
}

// counted returns the bytes that follow a variable-length count.
func (p *printer) counted(data []byte) (b []byte, valid bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) || !p.spend(int(size)) {
		return nil, false
	}
	return data[n : n+int(size)], true
}

// opaque prints an SQL value that JSON has no type for.
func (p *printer) opaque(code byte, raw []byte) (valid bool) {
	switch code {
	case codeDecimal:
		if len(raw) < 2 {
			return false
		}
		precision, scale := int(raw[0]), int(raw[1])
		if size, valid := decimalSize(precision, scale); !valid || size != len(raw)-2 {
			return false
		}
		p.out, valid = appendDecimal(p.out, raw[2:], precision, scale)
		return valid
	case codeDate, codeOldDateTime, codeOldTimestamp, codeOldTime:
		return len(raw) == 8 && p.temporal(code, int64(binary.LittleEndian.Uint64(raw)))
	}
	p.out = append(strconv.AppendUint(append(p.out, `"base64:type`...), uint64(code), 10), ':')
	const bytesPerLine = 57
	for ; len(raw) > bytesPerLine; raw = raw[bytesPerLine:] {
		p.out = append(base64.StdEncoding.AppendEncode(p.out, raw[:bytesPerLine]), `\n`...)
		p.flush()
	}
	p.out = append(base64.StdEncoding.AppendEncode(p.out, raw), '"')
	return true
}

func (p *printer) temporal(code byte, packed int64) bool {
	abs := uint64(max(packed, -packed))
	fields, micro := abs>>24, abs&(1<<24-1)
	c, valid := unpackDateTime(fields, micro)
	p.out = append(p.out, '"')
	switch code {
	case codeOldTime:
		var micros int64
		micros, valid = unpackTime(fields, micro, packed < 0)
		p.out = AppendTime(p.out, micros, 6)
	case codeDate:
		p.out = c.AppendDate(p.out)
	default:
		p.out = c.AppendDateTime(p.out, ' ', 6)
	}
	p.out = append(p.out, '"')
	return valid
}
