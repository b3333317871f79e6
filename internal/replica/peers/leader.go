package peers

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// AnyLeader stands in for a member's ID, to ask whoever leads. If nobody does, the question times out.
const AnyLeader = "leader"

// The questions that only AnyLeader takes.
const (
	// electedQuestion is briefQuestion for a leader that has a term.
	electedQuestion = "elected"
	// orderQuestion is followed by an Order as JSON. The answer is a Receipt.
	orderQuestion = "order "
)

const orderTimeout = 3 * time.Second

// Leader is what etcd would say of a leader.
type Leader struct {
	Member   store.Member `json:"member"`
	ServerID uint32       `json:"server_id"`
	// Elected is set unless the leader is an acting one. Contends then means that it is ready to write, and has not yet.
	Elected  bool `json:"elected,omitempty"`
	Contends bool `json:"contends,omitempty"`
	// Rev and Disconnect are those of its orders.
	Rev        int64           `json:"rev"`
	Disconnect *api.Disconnect `json:"disconnect,omitempty"`
}

// Order is a disconnect, or without one a connect.
type Order struct {
	Disconnect *api.Disconnect `json:"disconnect,omitempty"`
	// Given ranks it among the other orders. A frozen leader may read it long after its successor has followed later ones.
	Given time.Time `json:"given"`
	api.Replacement
}

// After returns the disconnect that holds once o is given while present, which may be nil, is in force.
func (o Order) After(present *api.Disconnect) (*api.Disconnect, error) {
	if o.Disconnect == nil {
		return nil, nil
	}
	return o.Disconnect.After(present, o.Replacement)
}

// Receipt is a leader's answer to an Order.
type Receipt struct {
	// Rev is the revision of its orders.
	Rev int64 `json:"rev"`
	// InForce is set if the order was refused for the sake of this disconnect.
	InForce *api.Disconnect `json:"in_force,omitempty"`
}

// TakeOrder gives a leader an order. It returns false on a standby.
type TakeOrder func(context.Context, Order) (Receipt, bool)

// ServeAsLeader answers as AnyLeader whenever m leads, until ctx ends.
func (c *Conn) ServeAsLeader(ctx context.Context, m Member, take TakeOrder) error {
	return c.serve(ctx, c.subject(AnyLeader), "", func(msg *nats.Msg) { answerAsLeader(ctx, msg, m, take) })
}

func answerAsLeader(ctx context.Context, msg *nats.Msg, m Member, take TakeOrder) {
	leader, question := m.Report().Leader, string(msg.Data)
	order, isOrder := strings.CutPrefix(question, orderQuestion)
	switch {
	case leader == nil:
	case isOrder:
		var o Order
		if json.Unmarshal([]byte(order), &o) != nil {
			return
		}
		if receipt, ok := take(ctx, o); ok {
			_ = respond(msg, receipt) // the sender reports its timeout
		}
	case question != electedQuestion:
		answer(msg, question, m)
	case leader.Elected:
		answer(msg, briefQuestion, m)
	}
}

// AskElected fetches the brief report of a leader that has a term.
func (c *Conn) AskElected(ctx context.Context, timeout time.Duration) (Report, error) {
	return c.askReport(ctx, AnyLeader, electedQuestion, timeout)
}

// Order gives whoever leads an order.
func (c *Conn) Order(ctx context.Context, o Order) (receipt Receipt, err error) {
	order, err := json.Marshal(o)
	if err != nil {
		return receipt, err
	}
	data, err := c.ask(ctx, AnyLeader, orderQuestion+string(order), orderTimeout)
	if err != nil {
		return receipt, err
	}
	err = json.Unmarshal(data, &receipt)
	return receipt, err
}
