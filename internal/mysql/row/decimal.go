package row

// A binary DECIMAL is a row of big-endian groups of nine digits, counted outward
// from the point, with a shorter group at either end. The top bit is set unless
// the number is negative, and then all bits are inverted.
const groupDigits = 9

var (
	groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	powersOf10 = [groupDigits + 1]uint32{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

func decimalSize(precision, scale int) (size int, valid bool) {
	if precision == 0 || scale > precision {
		return 0, false
	}
	for _, digits := range [...]int{precision - scale, scale} {
		size += digits/groupDigits*4 + groupBytes[digits%groupDigits]
	}
	return size, true
}

// appendDecimal appends the digits of raw, which has decimalSize bytes.
func appendDecimal(dst, raw []byte, precision, scale int) (out []byte, valid bool) {
	g := groups{raw: raw, first: true, valid: true}
	if raw[0]&0x80 == 0 {
		g.invert = 0xFF
		dst = append(dst, '-')
	}
	start := len(dst)
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		left -= digits
		n := g.next(digits)
		if len(dst) == start {
			// No leading zeros.
			for digits > 0 && n < powersOf10[digits-1] {
				digits--
			}
		}
		dst = appendDigits(dst, n, digits)
	}
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		digits := min(left, groupDigits)
		dst = appendDigits(dst, g.next(digits), digits)
	}
	return dst, g.valid
}

type groups struct {
	raw          []byte
	invert       byte
	first, valid bool
}

func (g *groups) next(digits int) (n uint32) {
	size := groupBytes[digits]
	for _, c := range g.raw[:size] {
		n = n<<8 | uint32(c^g.invert)
	}
	g.raw = g.raw[size:]
	if g.first {
		n ^= 0x80 << (8 * (size - 1))
		g.first = false
	}
	g.valid = g.valid && n < powersOf10[digits]
	return n
}

// appendDigits appends the last width digits of n, at most nine.
func appendDigits(dst []byte, n uint32, width int) []byte {
	dst = append(dst, "000000000"[:width]...)
	digits := dst[len(dst)-width:]
	for i := width - 1; i >= 0 && n > 0; i-- {
		digits[i] = byte('0' + n%10)
		n /= 10
	}
	return dst
}
