package source

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// Replication is what a replica tells of the servers that it follows. It is zero for any other server.
type Replication struct {
	// Replicates is set if the server follows another, or is set up to. Stopped is set if not all of that is running.
	Replicates, Stopped bool
	// Delay is how far the server says that it is behind, in whole seconds.
	Delay time.Duration
	// Received holds the transactions that have reached it, and Applied those that it has committed.
	// Without GTIDs they are places in the primary's binlog.
	Received, Applied gtid.Set

	// Hidden is set on MariaDB without the grant SLAVE MONITOR. Delay and Received are then unknown.
	// Heartbeats counts the primary's signs of life, which come every HeartbeatPeriod while that has nothing to send.
	Hidden          bool
	Heartbeats      uint64
	HeartbeatPeriod time.Duration
}

func (s Server) logsReplicatedChanges() bool {
	return s.Variables["log_replica_updates"] == "ON" || s.Variables["log_slave_updates"] == "ON"
}

func (c *Conn) inspectReplication() error {
	r := &c.Replication
	r.Applied = c.Executed
	spelling, older, received := "REPLICA STATUS", "SLAVE STATUS", "retrieved_gtid_set"
	if c.MariaDB {
		spelling, older, received = "ALL SLAVES STATUS", "ALL REPLICAS STATUS", "gtid_io_pos"
		rows, err := c.Query("SELECT @@GLOBAL.gtid_slave_pos")
		if err != nil {
			return err
		}
		r.Applied, err = gtid.Parse(rows[0][0])
		if err != nil {
			return err
		}
	}
	channels, err := c.show(spelling, older)
	switch denied := code(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR; {
	case denied && c.MariaDB:
		return c.inferReplication()
	case denied:
		return nil // Problems names the grant
	case err != nil:
		return err
	}
	for _, channel := range channels {
		set, err := gtid.Parse(channel[received])
		if err != nil {
			return err
		}
		seconds := max(number(channel["seconds_behind_source"]), number(channel["seconds_behind_master"]))
		r.Replicates = true
		r.Stopped = r.Stopped || channel["replica_io_running"] != "Yes" || channel["replica_sql_running"] != "Yes"
		r.Delay = max(r.Delay, time.Duration(seconds)*time.Second)
		r.Received = r.Received.Union(set)
	}
	// The offsets of several primaries make no one set, so then only Delay tells.
	if c.LacksGTIDs() && len(channels) == 1 {
		r.Received = primarysPlace(channels[0], "%s_log_file", "read_%s_log_pos")
		r.Applied = primarysPlace(channels[0], "relay_%s_log_file", "exec_%s_log_pos")
	}
	return nil
}

// primarysPlace reads a place in the primary's binlog from two columns of a channel's status, in either spelling.
func primarysPlace(channel map[string]string, file, offset string) gtid.Set {
	column := func(name string) string {
		return cmp.Or(channel[fmt.Sprintf(name, "source")], channel[fmt.Sprintf(name, "master")])
	}
	return position.Place{File: column(file), Offset: number(column(offset))}.Before()
}

// inferReplication goes by the counters that MariaDB shows to any account.
func (c *Conn) inferReplication() error {
	rows, err := c.Query(`SHOW GLOBAL STATUS WHERE Variable_name IN
		('Slaves_running', 'Slave_running', 'Slave_heartbeat_period', 'Slave_received_heartbeats')`)
	if err != nil {
		return err
	}
	status := map[string]string{}
	for _, row := range rows {
		status[row[0]] = row[1]
	}
	r := &c.Replication
	r.Heartbeats = number(status["Slave_received_heartbeats"])
	// All but Slaves_running are about the unnamed connection. A server that never had one has no period.
	r.HeartbeatPeriod, _ = time.ParseDuration(status["Slave_heartbeat_period"] + "s")
	applying := number(status["Slaves_running"]) > 0
	// A named connection that is stopped leaves no trace, except that the server has committed nothing of its own.
	onlyApplied := !r.Applied.IsEmpty() && r.Applied.Covers(c.Executed)
	if !applying && !onlyApplied && r.HeartbeatPeriod == 0 {
		*r = Replication{}
		return nil
	}
	r.Replicates, r.Hidden = true, true
	r.Stopped = !applying || r.HeartbeatPeriod > 0 && status["Slave_running"] != "ON"
	return nil
}

// DropsReplicatedChanges reports whether the server is a replica that keeps what it applies out of its binlog.
func (s Server) DropsReplicatedChanges() bool {
	return s.Replicates && !s.logsReplicatedChanges() && (s.ReadOnly || !s.Stopped)
}
