package streamspec

import (
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream returns a client of the JetStream in domain, or of the connected server's own if that is empty.
func JetStream(nc *nats.Conn, domain string, opts ...jetstream.JetStreamOpt) (js jetstream.JetStream, err error) {
	if domain == "" {
		js, err = jetstream.New(nc, opts...)
	} else {
		js, err = jetstream.NewWithDomain(nc, domain, opts...)
	}
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return js, nil
}

// APIPrefix returns what the subjects of JetStream's calls start with in domain, which may be empty.
func APIPrefix(domain string) string {
	if domain == "" {
		return jetstream.DefaultAPIPrefix
	}
	return "$JS." + domain + ".API."
}

// Remote reports whether a leaf node's link may lie between a replica and the
// stream, which is nil if it is yet to be made. Such a link breaks on anything
// over max_payload, JetStream's own answers included.
func Remote(nc *nats.Conn, domain string, stream *jetstream.StreamInfo) bool {
	switch {
	case domain != "":
		return true
	case stream == nil || stream.Cluster == nil:
		return false
	case stream.Cluster.Name == "":
		return stream.Cluster.Leader != nc.ConnectedServerName()
	}
	return stream.Cluster.Name != nc.ConnectedClusterName()
}

const (
	// minMessage holds a record of 1 KiB, or a pointer to the object store, with its headers.
	minMessage = 1280
	// messagesPerStream keeps any one message from pushing much of the others out of a stream with max_bytes.
	messagesPerStream = 8
	// answerRoom is for the JSON around a message that JetStream reads back.
	// It holds the subject, whose names can take 9 bytes a character.
	answerRoom = 2048
)

// MessageLimit returns the size of the largest message, headers included, that
// binlogd puts in a stream. It fails, with the remedy, if that is too small to work with.
func MessageLimit(have jetstream.StreamConfig, maxPayload int64, remote bool) (int, error) {
	limit := maxPayload
	remedy := fmt.Sprintf("raise max_payload of NATS to %d or more", minMessage)
	if remote {
		// STREAM.MSG.GET answers in base64.
		limit = (maxPayload - answerRoom) / 4 * 3
		remedy = "raise max_payload of NATS to 4096 or more"
	}
	if size := int64(have.MaxMsgSize); size > 0 && size < limit {
		limit = size
		remedy = fmt.Sprintf("raise its max_msg_size to %d or more", minMessage)
	}
	if share := have.MaxBytes / messagesPerStream; have.MaxBytes > 0 && share < limit {
		limit = share
		remedy = fmt.Sprintf("raise its max_bytes, which for a new stream is nats.stream.max_bytes, to %d or more",
			minMessage*messagesPerStream)
	}
	if limit < minMessage {
		return 0, fmt.Errorf("%s has room for messages of only %d bytes, too few for a record of the position; %s",
			have.Name, max(limit, 0), remedy)
	}
	return int(limit), nil
}
