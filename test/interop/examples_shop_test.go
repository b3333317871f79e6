//go:build interop

package interop

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

var (
	removedPattern  = regexp.MustCompile(`events may be lost: messages from (\d+) to (\d+) left BINLOG_interop unread`)
	anewPattern     = regexp.MustCompile(`events may be lost: BINLOG_interop or its durable was made anew, with messages from (\d+) on`)
	acceptPattern   = regexp.MustCompile(`ACCEPT_GAP=\d+`)
	sequencePattern = regexp.MustCompile(`"sequence": ?(\d+)`)
)

// exampleShop is a binlogd whose stream all examples read, in step.
type exampleShop struct {
	mysql     *rig.MySQLServer
	servers   *rig.NATSServers
	replica   *rig.Replica
	js        jetstream.JetStream
	stream    jetstream.Stream
	consumers []*exampleConsumer
}

type exampleConsumer struct {
	example
	index   *index
	running []*rig.Process
	// accepted is the ACCEPT_GAP that instances start with, and offered the one in the latest error.
	accepted, offered string
}

func (c *exampleConsumer) durable() string { return "orders-" + c.name }

func newExampleShop(t *testing.T) *exampleShop {
	s := &exampleShop{mysql: rig.MySQL(t), servers: rig.NATS(t, rig.NATSUsers(t, envName, ""))}
	t.Cleanup(func() { s.servers.RequireNoRefusal(t) })
	s.mysql.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.other (id SERIAL PRIMARY KEY)",
		"CREATE TABLE shop.orders (id INT PRIMARY KEY, total DECIMAL(10,2), note TEXT)")
	s.replica = rig.NewEnv(envName, s.mysql.URL(), rig.Etcd(t).Endpoints(), s.servers.URL()).Start(t, "a")
	s.replica.Await(t, api.Streaming)
	s.js = s.servers.JetStream(t)
	var err error
	s.stream, err = s.js.Stream(t.Context(), event.StreamName(envName))
	check(t, err)
	for _, e := range examples {
		s.consumers = append(s.consumers, &exampleConsumer{example: e, index: newIndex(t), accepted: "ACCEPT_GAP="})
	}
	return s
}

func (s *exampleShop) each(f func(*exampleConsumer)) {
	for _, c := range s.consumers {
		f(c)
	}
}

// start adds an instance of each example.
func (s *exampleShop) start(t *testing.T) {
	url := "nats://consumer:x@" + strings.TrimPrefix(s.servers.URL(), "nats://")
	s.each(func(c *exampleConsumer) {
		c.running = append(c.running, c.start(t, "NATS_URL="+url, "INDEX_URL="+c.index.url, c.accepted))
	})
}

func (s *exampleShop) stop(t *testing.T) {
	t.Helper()
	for _, c := range s.consumers {
		for _, p := range c.running {
			if code := p.Stop(t); code != 0 {
				t.Fatalf("%s exits with %d, want 0", c.name, code)
			}
		}
		c.running = nil
		c.index.requireQuiet(t)
	}
}

// accept requires that each example handles these orders next.
func (s *exampleShop) accept(t *testing.T, ids ...int) {
	t.Helper()
	for _, id := range ids {
		for _, c := range s.consumers {
			c.index.accept(t, put(strconv.Itoa(id), "1.00", ""))
		}
	}
}

// requireGap requires that all instances fail without handling anything, with an error that names the right sequences.
func (s *exampleShop) requireGap(t *testing.T, pattern *regexp.Regexp, right func(named []uint64) bool) {
	t.Helper()
	for _, c := range s.consumers {
		for _, p := range c.running {
			code := p.Wait(t)
			match := pattern.FindStringSubmatch(p.Log(t))
			c.offered = acceptPattern.FindString(p.Log(t))
			if code != 1 || match == nil || c.offered == "" {
				t.Fatalf("%s exits with %d, want 1 and an error with the remedy that matches %s", c.name, code, pattern)
			}
			if !right(parseSequences(t, match[1:])) {
				t.Fatalf("%s names the wrong range: %s", c.name, match[0])
			}
		}
		c.running = nil
		c.index.requireQuiet(t)
	}
}

func (s *exampleShop) requireRemoved(t *testing.T, lost uint64) {
	t.Helper()
	s.requireGap(t, removedPattern, func(named []uint64) bool { return named[0] <= lost && lost <= named[1] })
}

// restartAndAccept requires that a plain restart fails again, and then starts as that error says.
func (s *exampleShop) restartAndAccept(t *testing.T) {
	t.Helper()
	s.start(t)
	s.requireGap(t, regexp.MustCompile("events may be lost"), func([]uint64) bool { return true })
	s.each(func(c *exampleConsumer) { c.accepted = c.offered })
	s.start(t)
}

// order inserts one, and returns the sequence of its event.
func (s *exampleShop) order(t *testing.T, id int) uint64 {
	t.Helper()
	return s.insert(t, "orders", fmt.Sprintf("(%d, 1, '')", id))
}

// other inserts into a table that the examples do not read.
func (s *exampleShop) other(t *testing.T) uint64 {
	t.Helper()
	return s.insert(t, "other", "()")
}

func (s *exampleShop) insert(t *testing.T, table, values string) (sequence uint64) {
	t.Helper()
	before := s.state(t).LastSeq
	s.mysql.Exec(t, "INSERT shop."+table+" VALUES "+values)
	rig.Eventually(t, "an event of "+table, func() error {
		msg, err := s.stream.GetMsg(t.Context(), before+1, jetstream.WithGetMsgSubject(event.Subject(envName, "shop", table, event.Insert)))
		if err == nil {
			sequence = msg.Sequence
		}
		return err
	})
	return sequence
}

func (s *exampleShop) state(t *testing.T) (state jetstream.StreamState) {
	t.Helper()
	rig.Eventually(t, "the stream's state", func() error {
		info, err := s.stream.Info(t.Context())
		if err == nil {
			state = info.State
		}
		return err
	})
	return state
}

func (s *exampleShop) durable(t *testing.T, c *exampleConsumer) *jetstream.ConsumerInfo {
	t.Helper()
	consumer, err := s.stream.Consumer(t.Context(), c.durable())
	check(t, err)
	return consumer.CachedInfo()
}

func (s *exampleShop) purgeThrough(t *testing.T, sequence uint64) {
	t.Helper()
	check(t, s.stream.Purge(t.Context(), jetstream.WithPurgeSequence(sequence+1)))
}

func (s *exampleShop) expireAll(t *testing.T) {
	t.Helper()
	s.limit(t, func(config *jetstream.StreamConfig) { config.MaxAge, config.Duplicates = time.Second, time.Second }, s.state(t).LastSeq)
}

// limit tightens the stream's limits until they have dropped a message.
func (s *exampleShop) limit(t *testing.T, tighten func(*jetstream.StreamConfig), through uint64) {
	t.Helper()
	usual := s.stream.CachedInfo().Config
	tight := usual
	tighten(&tight)
	_, err := s.js.UpdateStream(t.Context(), tight)
	check(t, err)
	rig.Eventually(t, "the limit to drop messages", func() error {
		if first := s.state(t).FirstSeq; first <= through {
			return fmt.Errorf("the stream begins at %d", first)
		}
		return nil
	})
	_, err = s.js.UpdateStream(t.Context(), usual)
	check(t, err)
}

// awaitBookmarks waits until each example has stored that it has caught up with the stream.
func (s *exampleShop) awaitBookmarks(t *testing.T) {
	t.Helper()
	last := s.state(t).LastSeq
	for _, c := range s.consumers {
		rig.Eventually(t, fmt.Sprint("the bookmark of ", c.name, " to reach ", last), func() error {
			stored := s.durable(t, c).Config.Metadata["example.bookmark"]
			if match := sequencePattern.FindStringSubmatch(stored); match == nil || parseSequences(t, match[1:])[0] < last {
				return errors.New("it is " + stored)
			}
			return nil
		})
	}
}

func parseSequences(t *testing.T, texts []string) []uint64 {
	t.Helper()
	var sequences []uint64
	for _, text := range texts {
		sequence, err := strconv.ParseUint(text, 10, 64)
		check(t, err)
		sequences = append(sequences, sequence)
	}
	return sequences
}
