//go:build interop

package interop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// index is the service that the examples write to. The test answers each
// request itself, and so decides when a handler fails and how long it takes.
type index struct {
	url      string
	requests chan request
}

type request struct {
	text   string
	answer chan<- int
}

func newIndex(t *testing.T) *index {
	x := &index{requests: make(chan request, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := make(chan int, 1)
		x.requests <- request{describe(r), answer}
		select {
		case code := <-answer:
			w.WriteHeader(code)
		case <-t.Context().Done():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	x.url = server.URL
	return x
}

func describe(r *http.Request) string {
	text := r.Method + " " + r.URL.RequestURI()
	if r.Method != http.MethodPut {
		return text
	}
	var order struct {
		ID          uint64
		Total, Note string
	}
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		return text + ": " + err.Error()
	}
	return fmt.Sprint(text, " ", order.ID, " ", order.Total, " ", digest(order.Note))
}

// put describes the request that stores an order.
func put(id, total, note string) string {
	return fmt.Sprint("PUT /orders/", id, " ", id, " ", total, " ", digest(note))
}

// putRead describes the request that stores an order from a snapshot.
func putRead(id, total, note string) string {
	return strings.Replace(put(id, total, note), id, id+"?refresh=false", 1)
}

func digest(note string) string {
	if len(note) < 100 {
		return note
	}
	return fmt.Sprintf("%d bytes, %x", len(note), sha256.Sum256([]byte(note)))
}

// hold requires that want is the next request, and leaves it unanswered.
func (x *index) hold(t *testing.T, want string) chan<- int {
	t.Helper()
	select {
	case r := <-x.requests:
		if r.text != want {
			t.Fatalf("the index got %s, want %s", r.text, want)
		}
		return r.answer
	case <-time.After(rig.Patience):
		t.Fatalf("the index never got %s", want)
		return nil
	}
}

// accept requires these requests, in order.
func (x *index) accept(t *testing.T, want ...string) {
	t.Helper()
	for _, text := range want {
		x.hold(t, text) <- http.StatusNoContent
	}
}

func (x *index) requireQuiet(t *testing.T) {
	t.Helper()
	select {
	case r := <-x.requests:
		t.Fatalf("the index got %s out of turn", r.text)
	default:
	}
}
