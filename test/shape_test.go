package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const hashKey = "0123456789abcdef0123456789abcdef"

func keyedHash(text string) string {
	mac := hmac.New(sha256.New, []byte(hashKey))
	_, _ = mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestShapedEvents(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "shaped")
	f.mysql.Exec(t, "USE "+f.db,
		"CREATE TABLE users (id BIGINT PRIMARY KEY, Password TEXT, card TEXT, email VARCHAR(40) CHARSET latin1, born DATE, name TEXT)",
		"CREATE TABLE tokens (owner INT, password VARCHAR(9), PRIMARY KEY (owner, password))",
		"CREATE TABLE logs (id INT PRIMARY KEY)")
	f.Settings["shape.omit_columns"] = "*.*.password, " + f.db + ".users.pasword"
	f.Settings["shape.mask_columns"] = f.db + ".USERS.card"
	f.Settings["shape.hash_columns"] = "*.users.id,*.users.email,*.users.born,*.users.card"
	f.Settings["shape.omit_ops"] = "*.logs.delete,*.logs.trunc*"
	invoke(t, f.Settings, "run").exit(2, "shape.hash_columns needs shape.hash_key")
	f.Settings["shape.hash_key"] = hashKey
	runCheck(t, 0, f.Settings).expect(t, `warn source shape: .*\.users\.pasword hides no column`)
	f.Start(t, "a").Await(t, api.Streaming)

	f.mysql.Exec(t, "USE "+f.db,
		"INSERT INTO users VALUES (7, 'p', NULL, 'zoë@example.com', '1990-01-02', 'Zoë')",
		"UPDATE users SET password = 'q', card = '4111', email = NULL",
		"INSERT INTO tokens VALUES (7, 'p')",
		"BEGIN", "INSERT INTO logs VALUES (1)", "DELETE FROM logs", "INSERT INTO logs VALUES (2)", "DELETE FROM logs", "COMMIT",
		"TRUNCATE logs", "INSERT INTO logs VALUES (3)")
	user := func(email string) string {
		return fmt.Sprintf(`{"id":%q,"card":"***","email":%s,"born":%q,"name":"Zoë"}`, keyedHash("7"), email, keyedHash("1990-01-02"))
	}
	key, email := `"key":{"id":"`+keyedHash("7")+`"}`, `"`+keyedHash("zoë@example.com")+`"`
	want := []string{
		`{"op":"insert",` + key + `,"after":` + user(email) + `,"commit":true}`,
		`{"op":"update",` + key + `,"before":` + user(email) + `,"after":` + user("null") + `,"changed":["email"],"commit":true}`,
		`{"op":"insert","after":{"owner":7},"commit":true}`,
		`{"op":"insert","key":{"id":1},"after":{"id":1}}`,
		`{"op":"insert","key":{"id":2},"after":{"id":2},"commit":true}`,
		`{"op":"insert","key":{"id":3},"after":{"id":3},"commit":true}`,
	}
	got := f.stream.Read(t, len(want))
	for i, m := range got {
		if rest := canonical(t, string(m.Data), "id", "db", "table", "gtid", "ts"); i >= len(want) || rest != canonical(t, want[i]) {
			t.Fatalf("event %d is %s; want these:\n%s", i, rest, strings.Join(want, "\n"))
		}
	}
	if !strings.HasSuffix(got[4].ID, "/3") {
		t.Errorf("the third change of its transaction has the id %s", got[4].ID)
	}
}

func TestHiddenValuesAppearNowhere(t *testing.T) {
	t.Parallel()
	const secret = "sssssssssssssssssssss"
	f := shared.newFixture(t, "hidden").steady()
	f.mysql.Exec(t, "USE "+f.db, "CREATE TABLE t (email VARCHAR(40) PRIMARY KEY, note TEXT, body LONGTEXT)",
		"INSERT INTO t SELECT CONCAT('"+secret+"', n), '"+secret+"', '' FROM "+rig.Numbers(40))
	f.Settings["shape.hash_columns"], f.Settings["shape.omit_columns"], f.Settings["shape.hash_key"] = "*.t.email", "*.t.note", hashKey
	f.Settings["log.level"] = "debug"
	a := f.Start(t, "a", rig.Settings{"snapshot.rate": "1"}) // too slow to finish before the switchover
	a.Await(t, api.Streaming)
	b := f.Start(t, "b", rig.Settings{"snapshot.rate": "10"})
	awaitStandbys(t, a, 1)

	request := `{"tables": ["` + f.db + `.t"]`
	if code, answer := a.Request(t, http.MethodPost, "/v1/snapshots", request+`, "from": "`+secret+`"}`); code != http.StatusBadRequest {
		t.Errorf("a range of hidden keys gives %d: %s", code, answer)
	}
	a.Post(t, "/v1/snapshots", request+"}")
	f.stream.AwaitCount(t, 2)
	a.Post(t, "/v1/switchover", "") // puts the cursor on record, and makes another replica read it
	stored := f.everythingStored(t)
	f.mysql.Exec(t, "USE "+f.db, "SET binlog_row_image = MINIMAL",
		"UPDATE t SET email = '"+secret+"', body = REPEAT('x', 2000000) WHERE email = '"+secret+"9'")
	b.AwaitStatus(t, "finish the snapshot", func(s api.Status) bool { return s.Snapshots[0].State == api.Done })

	keys := map[string]bool{}
	for _, m := range f.stream.Read(t, 41) {
		if keys[string(m.Key)] && m.Op == event.Read && m.Object == nil {
			t.Errorf("%s is read twice", m.Key)
		}
		keys[string(m.Key)] = true
	}
	if len(keys) < 40 {
		t.Errorf("the stream has %d keys, want 40", len(keys))
	}
	stored += f.everythingStored(t) + a.Log(t) + b.Log(t)
	// In base64 the text takes one of three forms, by where it starts; here those are alike.
	for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret[:12])), hashKey} {
		if i := strings.Index(stored, form); i >= 0 {
			t.Errorf("a hidden value is in %.300q", stored[max(i-100, 0):])
		}
	}
	if !strings.Contains(stored, `"cursor":"`) || !strings.Contains(stored, "xxxx") {
		t.Error("no cursor or no object was searched")
	}
}

// everythingStored joins the environment's etcd values, and all messages of its stream and its object store.
func (f *fixture) everythingStored(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	resp, err := f.etcd.Client(t).Get(t.Context(), f.Settings["etcd.prefix"]+"/", clientv3.WithPrefix())
	must(t, err)
	for _, kv := range resp.Kvs {
		all.Write(kv.Value)
	}
	streams := f.nats.JetStream(t)
	for _, name := range []string{event.StreamName(f.Name), "OBJ_" + event.StreamName(f.Name)} {
		stream, err := streams.Stream(t.Context(), name)
		if errors.Is(err, jetstream.ErrStreamNotFound) { // the store comes with the first large event
			continue
		}
		must(t, err)
		for seq := range stream.CachedInfo().State.LastSeq {
			if msg, err := stream.GetMsg(t.Context(), seq+1); !errors.Is(err, jetstream.ErrMsgNotFound) { // an object may have been replaced
				must(t, err)
				fmt.Fprintln(&all, msg.Subject, msg.Header, string(msg.Data))
			}
		}
	}
	return all.String()
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	const n = 3
	f := shared.newFixture(t, "parts")
	f.mysql.Exec(t, "USE "+f.db, "CREATE TABLE t (id BIGINT, name VARCHAR(9), v INT, PRIMARY KEY (id, name))")
	f.Settings["nats.partitions"] = fmt.Sprint(n)
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	f.mysql.Exec(t, "USE "+f.db, "INSERT INTO t VALUES (1, 'é', 0), (2, 'é', 0), (3, 'é', 0), (4, 'é', 0)", "UPDATE t SET v = 1 WHERE id = 2")
	f.stream.AwaitCount(t, 5)

	// A stream with room for one more message cuts the next change between its parts.
	js := f.nats.JetStream(t)
	stream, err := js.Stream(t.Context(), event.StreamName(f.Name))
	must(t, err)
	roomy, full := stream.CachedInfo().Config, stream.CachedInfo().Config
	full.Discard, full.MaxMsgs = jetstream.DiscardNew, int64(stream.CachedInfo().State.Msgs+1)
	_, err = js.UpdateStream(t.Context(), full)
	must(t, err)
	f.mysql.Exec(t, "USE "+f.db, "UPDATE t SET id = 20 WHERE id = 2", "TRUNCATE t")
	r.AwaitStatus(t, "find the stream full", func(s api.Status) bool { return strings.Contains(s.Error, "full") })
	_, err = js.UpdateStream(t.Context(), roomy)
	must(t, err)

	partition := func(id int) uint32 { return crc32.ChecksumIEEE(fmt.Appendf(nil, `%d,"é"`, id)) % n }
	var want, got []string
	for _, e := range []struct {
		op string
		id int
	}{{"insert", 1}, {"insert", 2}, {"insert", 3}, {"insert", 4}, {"update", 2}, {"delete", 2}, {"insert", 20}} {
		want = append(want, fmt.Sprintf("%s.%d %d", e.op, partition(e.id), e.id))
	}
	want = append(want, "truncate.0 0", "truncate.1 0", "truncate.2 0")
	messages := f.stream.Read(t, len(want))
	for _, m := range messages {
		var key struct{ ID int }
		if m.Key != nil {
			must(t, json.Unmarshal(m.Key, &key))
		}
		got = append(got, fmt.Sprint(strings.SplitN(m.Subject, ".", 5)[4], " ", key.ID))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("\n got %q\nwant %q", got, want)
	}
	must(t, rig.CheckFraming(messages))
	if after := string(messages[6].After); after != `{"id":20,"name":"é","v":1}` {
		t.Errorf("the row with the new key is %s", after)
	}

	f.mysql.Exec(t, "USE "+f.db, "ALTER TABLE t ALTER name SET DEFAULT ''", "SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (1)")
	awaitHalt(t, r, "without all of its key")
}
