package wire

import (
	"errors"
	"testing"
)

func TestReadsFieldsInOrder(t *testing.T) {
	r := NewReader([]byte("\x07\x01\x02\x03xxabrest"))
	if got := r.Byte(); got != 7 {
		t.Errorf("Byte = %d", got)
	}
	if got := r.Uint(3); got != 0x030201 {
		t.Errorf("Uint = %#x", got)
	}
	r.Skip(2)
	if got := r.Bytes(2); string(got) != "ab" || cap(got) != 2 {
		t.Errorf("Bytes = %q with capacity %d", got, cap(got))
	}
	if got := r.Rest(); string(got) != "rest" || r.Len() != 0 || r.Err() != nil {
		t.Errorf("Rest = %q, leaving %d bytes and error %v", got, r.Len(), r.Err())
	}
}

func TestPacked(t *testing.T) {
	for _, c := range []struct {
		in   string
		want uint64
		err  error
	}{
		{"\xfa", 250, nil},
		{"\xfc\xfb\x00", 251, nil},
		{"\xfd\x00\x00\x01", 1 << 16, nil},
		{"\xfe\xff\xff\xff\xff\xff\xff\xff\xff", 1<<64 - 1, nil},
		{"\xfb", 0, ErrPacked},
		{"\xff", 0, ErrPacked},
		{"\xfc\x01", 0, ErrShort},
		{"", 0, ErrShort},
	} {
		r := NewReader([]byte(c.in))
		if got := r.Packed(); got != c.want || !errors.Is(r.Err(), c.err) {
			t.Errorf("Packed(%x) = %d, %v; want %d, %v", c.in, got, r.Err(), c.want, c.err)
		}
	}
}

func TestFailureSticks(t *testing.T) {
	for _, n := range []int{-1, 4} {
		r := NewReader([]byte{1, 2, 3})
		if b := r.Bytes(n); b != nil || r.Byte() != 0 || r.Len() != 0 || !errors.Is(r.Err(), ErrShort) {
			t.Errorf("Bytes(%d) = %v, leaving %d bytes and error %v", n, b, r.Len(), r.Err())
		}
	}
}
