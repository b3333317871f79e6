package row

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// Type is a column's SQL type, as far as the binlog tells it. MariaDB logs JSON
// as TEXT, and UUID, INET4 and INET6 as BINARY.
type Type uint8

// The types. TypeText and TypeBlob stand for all four sizes.
const (
	TypeTinyInt Type = iota + 1
	TypeSmallInt
	TypeMediumInt
	TypeInt
	TypeBigInt
	TypeYear
	TypeFloat
	TypeDouble
	TypeDecimal
	TypeBit
	TypeDate
	TypeTime
	TypeDateTime
	TypeTimestamp
	TypeChar
	TypeVarChar
	TypeText
	TypeBinary
	TypeVarBinary
	TypeBlob
	TypeEnum
	TypeSet
	TypeJSON
	TypeGeometry
	TypeVector
)

// binaryTwin returns the type that a text type stands for if its character set is binary.
func (t Type) binaryTwin() (twin Type, isText bool) {
	switch t {
	case TypeChar:
		return TypeBinary, true
	case TypeVarChar:
		return TypeVarBinary, true
	case TypeText:
		return TypeBlob, true
	default:
		return t, false
	}
}

// The servers' codes for column types.
const (
	codeOldDecimal        = 0
	codeTiny              = 1
	codeShort             = 2
	codeLong              = 3
	codeFloat             = 4
	codeDouble            = 5
	codeOldTimestamp      = 7
	codeLongLong          = 8
	codeInt24             = 9
	codeDate              = 10
	codeOldTime           = 11
	codeOldDateTime       = 12
	codeYear              = 13
	codeVarChar           = 15
	codeBit               = 16
	codeTimestamp         = 17
	codeDateTime          = 18
	codeTime              = 19
	codeCompressedBlob    = 140
	codeCompressedVarChar = 141
	codeVector            = 242
	codeJSON              = 245
	codeDecimal           = 246
	codeEnum              = 247
	codeSet               = 248
	codeBlob              = 252
	codeOldVarChar        = 253
	codeString            = 254
	codeGeometry          = 255
)

// readType fills in what a column's type code and parameters tell.
func (c *LoggedColumn) readType(code byte, params *wire.Reader) error {
	valid := true
	switch code {
	case codeTiny:
		c.Type, c.size = TypeTinyInt, 1
	case codeShort:
		c.Type, c.size = TypeSmallInt, 2
	case codeInt24:
		c.Type, c.size = TypeMediumInt, 3
	case codeLong:
		c.Type, c.size = TypeInt, 4
	case codeLongLong:
		c.Type, c.size = TypeBigInt, 8
	case codeYear:
		c.Type, c.size = TypeYear, 1
	case codeDate:
		c.Type, c.size = TypeDate, 3
	case codeFloat:
		c.Type, c.size = TypeFloat, 4
		valid = params.Byte() == 4
	case codeDouble:
		c.Type, c.size = TypeDouble, 8
		valid = params.Byte() == 8
	case codeDecimal:
		c.Type = TypeDecimal
		c.Length = int(params.Byte())
		c.Scale = int(params.Byte())
		c.size, valid = decimalSize(c.Length, c.Scale)
	case codeBit:
		c.Type = TypeBit
		c.Length = int(params.Byte()) + 8*int(params.Byte())
		c.size = bitmapSize(c.Length)
		valid = c.Length <= 64
	case codeTime:
		valid = c.temporal(TypeTime, 3, params)
	case codeTimestamp:
		valid = c.temporal(TypeTimestamp, 4, params)
	case codeDateTime:
		valid = c.temporal(TypeDateTime, 5, params)
	case codeOldTime:
		c.oldTemporal(TypeTime)
	case codeOldTimestamp:
		c.oldTemporal(TypeTimestamp)
	case codeOldDateTime:
		c.oldTemporal(TypeDateTime)
	case codeString:
		valid = c.fixedString(params)
	case codeVarChar, codeCompressedVarChar:
		c.shortString(TypeVarChar, int(params.Uint(2)))
	case codeBlob, codeCompressedBlob:
		valid = c.longString(TypeText, params)
	case codeJSON:
		valid = c.longString(TypeJSON, params)
	case codeGeometry:
		valid = c.longString(TypeGeometry, params)
	case codeVector:
		valid = c.longString(TypeVector, params)
	default:
		return refuseType(code)
	}
	if !valid {
		return damaged(fmt.Sprintf("its type, code %d, has impossible parameters", code))
	}
	c.compressed = code == codeCompressedBlob || code == codeCompressedVarChar
	return nil
}

func refuseType(code byte) error {
	if code == codeOldDecimal || code == codeOldVarChar {
		return fault.UnreadableColumn.Mark(fmt.Errorf("it has a format from before MySQL 5.0: rebuild the table with ALTER TABLE ... FORCE; %s",
			excludeRemedy))
	}
	return fault.UnreadableColumn.Mark(fmt.Errorf("its type, code %d, is unknown to this version of binlogd: "+
		"upgrade binlogd or change the column's type; %s", code, excludeRemedy))
}

func (c *LoggedColumn) temporal(t Type, wholeBytes int, params *wire.Reader) bool {
	c.Type = t
	c.Scale = int(params.Byte())
	c.size = wholeBytes + (c.Scale+1)/2
	return c.Scale <= 6
}

// fixedString reads CHAR, ENUM and SET, which share a code.
func (c *LoggedColumn) fixedString(params *wire.Reader) bool {
	code := params.Byte()
	size := int(params.Byte())
	switch code {
	case codeEnum:
		c.Type, c.size = TypeEnum, size
		return size == 1 || size == 2
	case codeSet:
		c.Type, c.size = TypeSet, size
		return size >= 1 && size <= 8
	}
	// Two more bits of the length are folded, inverted, into the code.
	c.shortString(TypeChar, size|int(^code&0x30)<<4)
	return code|0x30 == codeString
}

func (c *LoggedColumn) shortString(t Type, maxBytes int) {
	c.Type = t
	c.Length = maxBytes
	c.prefix = 1
	if maxBytes > 255 {
		c.prefix = 2
	}
}

func (c *LoggedColumn) longString(t Type, params *wire.Reader) bool {
	c.Type = t
	c.prefix = int(params.Byte())
	return c.prefix >= 1 && c.prefix <= 4
}
