package row

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/wire"
)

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

// compile fills in what a column's type code and parameters tell. Strings count
// as text until their character sets are read.
func (f *field) compile(code byte, params *wire.Reader) error {
	valid := true
	switch code {
	case codeTiny:
		f.Type, f.size = TypeTinyInt, 1
	case codeShort:
		f.Type, f.size = TypeSmallInt, 2
	case codeInt24:
		f.Type, f.size = TypeMediumInt, 3
	case codeLong:
		f.Type, f.size = TypeInt, 4
	case codeLongLong:
		f.Type, f.size = TypeBigInt, 8
	case codeYear:
		f.Type, f.size = TypeYear, 1
	case codeDate:
		f.Type, f.size = TypeDate, 3
	case codeFloat:
		f.Type, f.size = TypeFloat, 4
		valid = params.Byte() == 4
	case codeDouble:
		f.Type, f.size = TypeDouble, 8
		valid = params.Byte() == 8
	case codeDecimal:
		f.Type, f.Length, f.Scale = TypeDecimal, int(params.Byte()), int(params.Byte())
		f.size, valid = decimalSize(f.Length, f.Scale)
	case codeBit:
		f.Type, f.Length = TypeBit, int(params.Byte())+8*int(params.Byte())
		f.size, valid = bitmapSize(f.Length), f.Length <= 64
	case codeTime:
		valid = f.temporal(TypeTime, 3, params)
	case codeTimestamp:
		valid = f.temporal(TypeTimestamp, 4, params)
	case codeDateTime:
		valid = f.temporal(TypeDateTime, 5, params)
	case codeString:
		valid = f.fixedString(params)
	case codeVarChar, codeCompressedVarChar:
		f.shortString(TypeVarChar, int(params.Uint(2)))
	case codeBlob, codeCompressedBlob:
		valid = f.longString(TypeText, params)
	case codeJSON:
		valid = f.longString(TypeJSON, params)
	case codeGeometry:
		valid = f.longString(TypeGeometry, params)
	case codeVector:
		valid = f.longString(TypeVector, params)
	default:
		return refuseType(code)
	}
	if !valid {
		return damaged(fmt.Sprintf("its type, code %d, has impossible parameters", code))
	}
	f.compressed = code == codeCompressedBlob || code == codeCompressedVarChar
	return nil
}

func refuseType(code byte) error {
	switch code {
	case codeOldTimestamp, codeOldTime, codeOldDateTime:
		// MariaDB logs these codes with or without a fraction, and does not say which.
		return fmt.Errorf("it keeps times in the format from before MySQL 5.6, whose size the binlog does not give: "+
			"rebuild the table with ALTER TABLE ... FORCE (on MariaDB, with mysql56_temporal_format=ON); %s", wayOn)
	case codeOldDecimal, codeOldVarChar:
		return fmt.Errorf("it has a format from before MySQL 5.0: rebuild the table with ALTER TABLE ... FORCE; %s", wayOn)
	}
	return fmt.Errorf("its type, code %d, is unknown to this version of binlogd: upgrade binlogd or change the column's type; %s", code, wayOn)
}

func (f *field) temporal(t Type, wholeBytes int, params *wire.Reader) bool {
	f.Type, f.Scale = t, int(params.Byte())
	f.size = wholeBytes + (f.Scale+1)/2
	return f.Scale <= 6
}

// fixedString compiles CHAR, ENUM and SET, which share a code.
func (f *field) fixedString(params *wire.Reader) bool {
	code, size := params.Byte(), int(params.Byte())
	switch code {
	case codeEnum:
		f.Type, f.size = TypeEnum, size
		return size == 1 || size == 2
	case codeSet:
		f.Type, f.size = TypeSet, size
		return size >= 1 && size <= 8
	}
	// Two more bits of the length are folded, inverted, into the code.
	f.shortString(TypeChar, size|int(^code&0x30)<<4)
	return code|0x30 == codeString
}

func (f *field) shortString(t Type, maxBytes int) {
	f.Type, f.Length, f.prefix = t, maxBytes, 1
	if maxBytes > 255 {
		f.prefix = 2
	}
}

func (f *field) longString(t Type, params *wire.Reader) bool {
	f.Type, f.prefix = t, int(params.Byte())
	return f.prefix >= 1 && f.prefix <= 4
}
