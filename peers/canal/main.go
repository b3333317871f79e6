// Command canal is the pipeline that a team would write in an afternoon:
// go-mysql's canal, encoding/json, and asynchronous publishing with message
// ids. binlogd's benchmarks run it for comparison.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/go-mysql-org/go-mysql/canal"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func main() {
	cfg := canal.NewDefaultConfig()
	cfg.Dump.ExecutionPath = ""
	flag.StringVar(&cfg.Addr, "mysql", "", "`address` of the source")
	flag.StringVar(&cfg.User, "user", "", "its `user`")
	flag.StringVar(&cfg.Password, "password", "", "its `password`")
	tables := flag.String("tables", ".*", "regular `expression` for db.table")
	from := flag.String("from", "", "GTID `set` to start after")
	natsURL := flag.String("nats", "", "`URL` of NATS")
	prefix := flag.String("prefix", "", "`prefix` of the subjects")
	flag.Parse()
	cfg.IncludeTableRegex = []string{*tables}
	log.Fatal(run(cfg, *from, *natsURL, *prefix))
}

func run(cfg *canal.Config, from, natsURL, prefix string) error {
	start, err := mysql.ParseMysqlGTIDSet(from)
	if err != nil {
		return err
	}
	conn, err := nats.Connect(natsURL)
	if err != nil {
		return err
	}
	onError := func(_ jetstream.JetStream, _ *nats.Msg, err error) { log.Fatal(err) }
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncErrHandler(onError))
	if err != nil {
		return err
	}
	c, err := canal.NewCanal(cfg)
	if err != nil {
		return err
	}
	c.SetEventHandler(&publisher{js: js, prefix: prefix})
	return c.StartFromGTID(start)
}

// image holds canal's boxed values by column.
type image map[string]any

type event struct {
	ID     string    `json:"id"`
	Op     string    `json:"op"`
	DB     string    `json:"db"`
	Table  string    `json:"table"`
	GTID   string    `json:"gtid"`
	Time   time.Time `json:"ts"`
	Before image     `json:"before,omitempty"`
	After  image     `json:"after,omitempty"`
}

type publisher struct {
	canal.DummyEventHandler
	js     jetstream.JetStream
	prefix string
	gtid   string
	n      int
}

func (p *publisher) OnGTID(_ *replication.EventHeader, e mysql.BinlogGTIDEvent) error {
	next, err := e.GTIDNext()
	if err != nil {
		return err
	}
	p.gtid = next.String()
	p.n = 0
	return nil
}

func (p *publisher) OnRow(rows *canal.RowsEvent) error {
	subject := p.prefix + "." + rows.Table.Schema + "." + rows.Table.Name + "." + rows.Action
	named := func(i int) image {
		values := make(image, len(rows.Rows[i]))
		for column, v := range rows.Rows[i] {
			values[rows.Table.Columns[column].Name] = v
		}
		return values
	}
	for i := 0; i < len(rows.Rows); i++ {
		p.n++
		e := event{
			ID: fmt.Sprintf("%s/%d", p.gtid, p.n), Op: rows.Action, DB: rows.Table.Schema, Table: rows.Table.Name,
			GTID: p.gtid, Time: time.Unix(int64(rows.Header.Timestamp), 0).UTC(),
		}
		switch rows.Action {
		case canal.InsertAction:
			e.After = named(i)
		case canal.UpdateAction:
			e.Before, e.After = named(i), named(i+1)
			i++
		default:
			e.Before = named(i)
		}
		data, err := json.Marshal(e)
		if err != nil {
			return err
		}
		if _, err := p.js.PublishAsync(subject, data, jetstream.WithMsgID(e.ID), jetstream.WithStallWait(time.Minute)); err != nil {
			return err
		}
	}
	return nil
}
