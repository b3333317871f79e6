package binlog

import (
	"fmt"
	"testing"
)

func TestCountlessSavepoints(t *testing.T) {
	const points = 400_000
	var before, peak uint64
	n := 0
	r := NewReader(&generated{next: func() [][]byte {
		n++
		switch n {
		case 1:
			before = liveHeap()
			return transactionOf(1, write("a"), sql("SAVEPOINT first"), write("b"))
		case 1000:
			return [][]byte{sql("SAVEPOINT early"), write("x")}
		case points:
			peak = liveHeap()
			return [][]byte{sql("ROLLBACK TO early"), write("c"), commit()}
		case points + 1:
			return transactionOf(2, write("x"), sql("ROLLBACK TO first"), write("d"), commit())
		}
		return [][]byte{sql(fmt.Sprint("SAVEPOINT s", n))}
	}}, Config{SpoolDir: t.TempDir()})
	defer r.Close()
	for _, want := range []string{"finished 1 t:a t:b t:c", "finished 2 t:d"} {
		step, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(t, step); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if peak > before+2*spoolMemory {
		t.Errorf("they took %d bytes", peak-before)
	}
}
