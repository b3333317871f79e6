package logqueue

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func notice(dropped uint64) []byte { return fmt.Appendf(nil, "dropped %d\n", dropped) }

func write(q *Queue, lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(q, line+"\n")
		synctest.Wait()
	}
}

func TestAStalledOutputGetsOneNoticeAtTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		q := New(w, 8, notice)
		// The first is being written, and the next two wait. The last would fit, but follows a dropped one.
		write(q, "longer than the limit", "aa", "bb", "cc", "d")
		var got []byte
		go func() { got, _ = io.ReadAll(r) }()
		synctest.Wait()
		write(q, "e")
		q.Close(time.Second)
		_ = w.Close()
		synctest.Wait()
		if want := "longer than the limit\naa\nbb\ndropped 2\ne\n"; string(got) != want || q.Dropped() != 2 {
			t.Errorf("the output is %q with %d dropped, want %q", got, q.Dropped(), want)
		}
	})
}

// disk takes as many bytes as it has room for, each write after a delay.
type disk struct {
	strings.Builder
	room  int
	delay time.Duration
}

func (d *disk) Write(p []byte) (int, error) {
	time.Sleep(d.delay)
	n, _ := d.Builder.Write(p[:min(len(p), d.room)])
	d.room -= n
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestLinesThatTheOutputRefusesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &disk{room: 6}
		q := New(out, 100, notice)
		write(q, "one", "two", "three")
		out.room = 100
		write(q, "four")
		q.Close(time.Second)
		if want := "one\ntw\ndropped 2\nfour\n"; out.String() != want || q.Dropped() != 2 {
			t.Errorf("the output is %q with %d dropped, want %q", out, q.Dropped(), want)
		}
	})
}

func TestCloseWaitsForASlowOutputButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &disk{room: 100, delay: 100 * time.Millisecond}
		q := New(slow, 100, notice)
		write(q, "a", "b", "c")
		q.Close(time.Second)
		if slow.String() != "a\nb\nc\n" {
			t.Errorf("the output is %q", slow)
		}

		r, w := io.Pipe()
		defer r.Close()
		q = New(w, 100, notice)
		write(q, "a")
		q.Close(time.Second) // synctest fails a deadlock
	})
}
