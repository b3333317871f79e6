package sink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrUnfit means that the stream cannot serve as a log until a person changes something.
var ErrUnfit = errors.New("the stream cannot be used")

// ErrFull means that the stream, the account or the server's storage has no room.
var ErrFull = errors.New("NATS is full")

// ErrChanged means that the stream was edited so that the log must be opened again.
var ErrChanged = errors.New("the stream's configuration has changed")

// Codes of JetStream's errors that the client has no names for.
const (
	codeAccountFull    jetstream.ErrorCode = 10002
	codeNoPeers        jetstream.ErrorCode = 10005
	codeServerFull     jetstream.ErrorCode = 10023
	codeTooManyStreams jetstream.ErrorCode = 10027
	codeNoMemory       jetstream.ErrorCode = 10028
	codeNoStorage      jetstream.ErrorCode = 10047
	codeInvalidConfig  jetstream.ErrorCode = 10052
	codeTooLarge       jetstream.ErrorCode = 10054
	codeOverlap        jetstream.ErrorCode = 10065
	codeNotClustered   jetstream.ErrorCode = 10074
	codeStoreFailed    jetstream.ErrorCode = 10077
	codeSealed         jetstream.ErrorCode = 10109
	codeNeedsLimit     jetstream.ErrorCode = 10113
	codeNoTier         jetstream.ErrorCode = 10120
	codeOverStreamCap  jetstream.ErrorCode = 10122
	// A cluster's form of "wrong last sequence".
	codeWrongSequence jetstream.ErrorCode = 10164
	// The server will not load the stream, as after a downgrade. A stream whose servers are down gives 10118.
	codeUnsupported jetstream.ErrorCode = 10194
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode)
}

// IsCrowdedOut reports whether other streams keep one from being made, by their subjects or their number.
func IsCrowdedOut(err error) bool { return hasCode(err, codeOverlap, codeTooManyStreams) }

// explain marks the errors that need a person, and adds the remedy to those that have one.
func explain(err error) error {
	switch {
	case errors.Is(err, ErrUnfit), errors.Is(err, ErrFull):
		return err
	case errors.Is(err, nats.ErrNoResponders), hasCode(err, jetstream.JSErrCodeJetStreamNotEnabled):
		return fmt.Errorf("%w; if this lasts, check that JetStream is enabled for this server and account, "+
			"that its disk is not full, which turns it off, and nats.domain", err)
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%w: %w; raise max_payload of NATS", ErrUnfit, err)
	case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeWrongSequence):
		return fmt.Errorf("%w: %w", ErrFenced, err)
	}
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		if remedy := remedyIfFull(apiErr); remedy != "" {
			return fmt.Errorf("%w: %w; %s", ErrFull, err, remedy)
		}
		if remedy := remedyIfUnfit(apiErr); remedy != "" {
			return fmt.Errorf("%w: %w; %s", ErrUnfit, err, remedy)
		}
	}
	return err
}

func remedyIfFull(err *jetstream.APIError) string {
	switch {
	case err.ErrorCode == codeAccountFull:
		return "raise the account's storage limit, or free some of what its streams hold"
	case err.ErrorCode == codeServerFull:
		return "raise the server's max_file_store, or free some of what its streams hold"
	// Only its text tells a stream's limit from the store's other failures.
	case err.ErrorCode == codeStoreFailed && strings.HasPrefix(err.Description, "maximum "):
		return "raise max_bytes or max_msgs of that stream; an object store's stream is OBJ_ and its name"
	}
	return ""
}

func remedyIfUnfit(err *jetstream.APIError) string {
	switch err.ErrorCode {
	case jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return "check that JetStream is enabled for the NATS user's account"
	case codeOverlap:
		return "take binlogd's subjects out of the other stream"
	case codeNotClustered:
		return "set nats.stream.replicas to 1"
	case codeNoPeers:
		return "unless the cluster is still starting, bring up enough servers with free storage, " +
			"or lower nats.stream.replicas or nats.stream.max_bytes"
	case codeTooManyStreams:
		return "raise the account's max_streams, or delete a stream; binlogd needs three: for events, for its object store and for definitions"
	case codeNoTier:
		return "set nats.stream.replicas to a number that the account has limits for, or give the account that tier"
	case codeNeedsLimit:
		return "set nats.stream.max_bytes"
	case codeOverStreamCap:
		return "lower nats.stream.max_bytes to the account's limit for one stream, or raise that limit"
	case codeNoStorage, codeNoMemory:
		return "raise the storage limit of the account or the server, or set nats.stream.max_bytes to what they have room for"
	case codeInvalidConfig:
		return "correct the nats.stream settings"
	case codeTooLarge:
		return "raise max_msg_size of that stream"
	case codeSealed:
		return "delete that stream, and binlogd creates its own"
	case codeUnsupported:
		return "see the log of NATS, and run a version of it that can load the stream"
	case codeStoreFailed:
		// A store closes when its stream is deleted or moved, or its server stops.
		if !strings.Contains(err.Description, "closed") {
			return "see the log of NATS, and check its disk"
		}
	}
	return ""
}
