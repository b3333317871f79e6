package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

const (
	// With these variables, the program is one instance of the consumer.
	journalVariable = "CHAOS_JOURNAL"
	natsVariable    = "CHAOS_NATS"
	// consumerReady is printed once SIGTERM would be handled.
	consumerReady = "the consumer has started"
	// ackWait is the least that the library allows, so that a dead instance holds up the other as little as possible.
	ackWait = time.Second
)

// delivery is an event as a consumer's function got it.
type delivery struct{ Sequence, Digest uint64 }

func newDelivery(sequence uint64, id string, before, after row) delivery {
	digest := fnv.New64a()
	fmt.Fprintln(digest, id, before, after)
	return delivery{Sequence: sequence, Digest: digest.Sum64()}
}

func (d delivery) String() string { return fmt.Sprint("event with the sequence ", d.Sequence) }

// call is an entry of the journal. Its size divides that of a page, so kill -9 cannot cut its write short.
type call struct {
	Event   delivery
	At, PID int64
}

// journal is the path of a file to which all instances append their calls, which gives those one order.
type journal string

func (j journal) read(t rig.T) []call {
	data, err := os.ReadFile(string(j))
	must(t, "read the journal", err)
	calls := make([]call, len(data)/binary.Size(call{}))
	_, err = binary.Decode(data, binary.LittleEndian, calls)
	must(t, "decode the journal", err)
	return calls
}

// consume is the life of one instance.
func consume(url, journal string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println(consumerReady)
	file, err := os.OpenFile(journal, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.PingInterval(time.Second))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	pid := int64(os.Getpid())
	note := func(_ context.Context, e handler.Event, before, after row) error {
		return binary.Write(file, binary.LittleEndian, call{newDelivery(e.Sequence, e.ID, before, after), time.Now().UnixNano(), pid})
	}
	return handler.Run(ctx, js, handler.Config{Env: envName, Name: "audit", AckWait: ackWait}, handler.Table[row]{
		Pattern:  database + ".*",
		OnInsert: func(ctx context.Context, e handler.Event, r row) error { return note(ctx, e, row{}, r) },
		OnUpdate: note,
		OnDelete: func(ctx context.Context, e handler.Event, r row) error { return note(ctx, e, r, row{}) },
	})
}

func (c *cluster) startConsumer(t rig.T, name string) {
	self, err := os.Executable()
	must(t, "find this program", err)
	consumer := &client{name: name}
	url := consumer.links[toNATS].open(t, &c.servers[toNATS], natsURL)
	env := []string{journalVariable + "=" + string(c.journal), natsVariable + "=" + url}
	consumer.process = rig.Program(t, name, env, rig.CopyBinary(t, self))
	awaitConsumer(t, consumer.process, 0)
	c.consumers = append(c.consumers, consumer)
}

func restartConsumer(t rig.T, p *rig.Process) {
	logged := len(p.Log(t))
	p.Launch(t)
	awaitConsumer(t, p, logged)
}

// awaitConsumer waits until a consumer says that it is ready, past the first bytes of its log.
func awaitConsumer(t rig.T, p *rig.Process, past int) {
	if !within(t.Context(), rig.Patience, func() bool { return strings.Contains(p.Log(t)[past:], consumerReady) }) {
		t.Fatalf("%s has not started", p.Name)
	}
}

// auditConsumers waits for the consumers to reach the stream's end, and compares their calls with its events.
func auditConsumers(t rig.T, j journal, messages []rig.Message, faultsEnded time.Time) {
	want := make([]delivery, len(messages))
	for i, m := range messages {
		before, after := rowsOf(t, m)
		want[i] = newDelivery(m.Sequence, m.ID, before, after)
	}
	if len(want) == 0 {
		t.Fatalf("the consumers had no event to handle")
	}
	var calls []call
	attempt(t, func(t rig.T) {
		rig.Eventually(t, "the consumers to handle the last event", func() error {
			calls = j.read(t)
			if last := want[len(want)-1]; !slices.ContainsFunc(calls, func(c call) bool { return c.Event == last }) {
				return fmt.Errorf("none of %d calls is for the %v", len(calls), last)
			}
			return nil
		})
	})

	v := compareCalls(want, calls)
	processes, during := map[int64]bool{}, 0
	for _, c := range calls {
		processes[c.PID] = true
		if c.At < faultsEnded.UnixNano() {
			during++
		}
	}
	fmt.Printf("%d calls in %d consumer processes: %d events skipped, %d out of order, %d unknown; %d calls were repeats\n",
		len(calls), len(processes), v.lost, v.late, v.unknown, v.repeated)
	if v.first != "" {
		t.Fatalf("the consumers' calls differ from the stream: %s", v.first)
	}
	if len(processes) < 2 || during*4 < len(calls) {
		t.Errorf("only %d consumer processes handled events, and made %d of %d calls while the faults went on",
			len(processes), during, len(calls))
	}
	skipped := want[len(want)/2]
	if compareCalls(want, slices.DeleteFunc(calls, func(c call) bool { return c.Event == skipped })).first == "" {
		t.Errorf("the consumers' audit passes without the calls for the %v", skipped)
	}
}

// compareCalls holds the first call for each event to the stream. An event is handled at least once, so it may come again,
// but only as part of a recovery.
func compareCalls(want []delivery, calls []call) comparison {
	var firsts []delivery
	var stale string
	handled := make(map[delivery]int64, len(want))
	for _, c := range calls {
		at, repeat := handled[c.Event]
		if !repeat {
			handled[c.Event] = c.At
			firsts = append(firsts, c.Event)
		} else if age := time.Duration(c.At - at); age > recovery && stale == "" {
			stale = fmt.Sprintf("the %v comes again after %v", c.Event, age)
		}
	}
	v := compare(want, firsts)
	v.repeated, v.first = len(calls)-len(firsts), cmp.Or(v.first, stale)
	return v
}
