package observe

import (
	"slices"

	"github.com/binlogd/binlogd/internal/api"
)

// gauges exports the leader's measurements. What is not known has no series.
func (o output) gauges(g api.Gauges) {
	const help = "1 if the leader's latest measurement succeeded."
	complete := g.Consumers != nil && !slices.ContainsFunc(g.Consumers.List, func(c api.Consumer) bool { return c.Oldest == nil })
	o.gauge("measured", help, flag(g.Binlog != nil), "part", "binlog")
	o.gauge("measured", help, flag(g.Stream != nil), "part", "stream")
	o.gauge("measured", help, flag(complete), "part", "consumers")
	if g.Binlog != nil {
		o.binlog(*g.Binlog)
	}
	if g.Stream != nil {
		o.stream(*g.Stream)
	}
	if g.Consumers != nil {
		o.consumers(*g.Consumers)
	}
}

func (o output) binlog(b api.Binlog) {
	o.gauge("binlog_bytes", "Size of the source's binlog files.", float64(b.Bytes))
	o.gauge("binlog_retention_seconds", "How long the source keeps a binlog file, or 0 if it sets no limit.", b.RetentionSeconds)
	o.gauge("binlog_unread_purged", "1 if the source has purged transactions that are not yet published.", flag(b.Purged))
	if b.UnreadBytes != nil {
		o.gauge("binlog_read_bytes", "Binlog that the source keeps before the position.", float64(b.Bytes-*b.UnreadBytes))
		o.gauge("binlog_unread_bytes", "Binlog after the position.", float64(*b.UnreadBytes))
	}
}

func (o output) stream(s api.Stream) {
	o.gauge("stream_bytes", "Size of the stream.", float64(s.Bytes))
	o.gauge("stream_messages", "Messages in the stream, binlogd's records included.", float64(s.Messages))
	o.gauge("stream_first_sequence", "Sequence of the stream's oldest message.", float64(s.FirstSequence))
	o.gauge("stream_last_sequence", "Sequence of the stream's newest message.", float64(s.LastSequence))
	o.gauge("stream_max_bytes", "The stream's size limit, or 0.", float64(s.MaxBytes))
	o.gauge("stream_max_messages", "The stream's limit on messages, or 0.", float64(s.MaxMessages))
	o.gauge("stream_max_age_seconds", "The stream's age limit, or 0.", s.MaxAgeSeconds)
	o.gauge("stream_discards_new", "1 if the stream, when full, refuses new messages instead of dropping old ones.", flag(s.DiscardsNew))
}

func (o output) consumers(all api.Consumers) {
	o.gauge("consumers", "Durable consumers of the stream, with or without series of their own.", float64(all.Total))
	for _, c := range all.List {
		o.gauge("consumer_backlog_messages", "Messages that are undelivered or unacknowledged.", float64(c.Backlog), "consumer", c.Name)
		o.gauge("consumer_loss", "1 if messages left the stream before the consumer had read them.", flag(c.Loss != nil), "consumer", c.Name)
		o.gauge("consumer_loss_accepted", "1 if the consumer's program has accepted that loss.",
			flag(c.Loss != nil && c.Loss.Accepted), "consumer", c.Name)
		if u := c.Oldest; u != nil {
			o.gauge("consumer_oldest_unread_age_seconds", "Time in the stream of the oldest unacknowledged event, or 0.",
				u.AgeSeconds, "consumer", c.Name)
			o.gauge("consumer_retention_used_ratio", "How near that event is to being dropped by a limit of the stream, from 0 to 1.",
				u.RetentionUsed, "consumer", c.Name)
		}
	}
}
