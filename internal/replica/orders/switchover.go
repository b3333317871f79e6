package orders

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// AnswerWithin is how long a member has to say whether it could stream.
const AnswerWithin = 9 * time.Second

var errLeaderChanged = fmt.Errorf("%w: the leader has just changed; look at the status and try again", api.ErrConflict)

// Switchover makes a standby the leader: the one with the node name to, or if that is empty any that could stream.
// It returns once that one leads.
func (o *Service) Switchover(ctx context.Context, by, to string) error {
	s, err := o.session()
	if err != nil {
		return err
	}
	standbys, err := candidates(s.View, to)
	if err != nil || len(standbys) == 0 {
		return err
	}
	successor, err := o.chooseSuccessor(ctx, s, standbys)
	if err != nil {
		return err
	}
	if err := s.Term.RequestSwitchover(ctx, successor, by); err != nil {
		return termError(err)
	}
	return o.awaitSuccessor(ctx, s.View, successor)
}

func termError(err error) error {
	if errors.Is(err, election.ErrNotLeader) {
		return errLeaderChanged
	}
	return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
}

// candidates lists the standbys by a name, the best first. It returns none and no error if only the leader has the name.
func candidates(view store.View, node string) ([]string, error) {
	named := func(id string) bool { return node == "" || view.Members[id].Node == node }
	standbys := slices.DeleteFunc(view.Standbys(), func(id string) bool { return !named(id) })
	switch {
	case view.Leader == "":
		return nil, fmt.Errorf("%w: there is no leader to hand over", api.ErrConflict)
	case len(standbys) > 0, node == view.Members[view.Leader].Node:
		return standbys, nil
	case !slices.ContainsFunc(view.MemberIDs(), named):
		return nil, fmt.Errorf("%w: no member has the node name %q", api.ErrInvalid, node)
	}
	return nil, fmt.Errorf("%w: there is no such standby to hand over to", api.ErrConflict)
}

// chooseSuccessor returns the first of the standbys that could stream. Those of an earlier release cannot say, so they
// are trusted, and come after their equals that can.
func (o *Service) chooseSuccessor(ctx context.Context, s observe.State, standbys []string) (string, error) {
	rank := func(id string) int {
		n := 0
		if !s.View.KeepsSelection(id) {
			n += 2
		}
		if !s.View.Members[id].Answers {
			n++
		}
		return n
	}
	slices.SortStableFunc(standbys, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	if !s.View.Members[standbys[0]].Answers {
		return standbys[0], nil
	}
	if err := s.Term.CallRoll(ctx, rand.Text()); err != nil {
		return "", termError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, AnswerWithin)
	defer cancel()
	var refusals []string
	var faulty string // the first that has answered with a fault
	for _, id := range standbys {
		fault, answered := o.awaitAnswer(ctx, s.View, id)
		switch {
		case o.observer.State().View.Term != s.View.Term:
			return "", errLeaderChanged
		case !answered:
			fault = "it has stopped, or does not answer"
		case fault == "":
			return id, nil
		default:
			faulty = cmp.Or(faulty, id)
		}
		refusals = append(refusals, fmt.Sprintf("%s cannot take over: %s", s.View.Members[id].Node, fault))
	}
	// If the leader could not stream either, as while the source is down for maintenance, nothing is lost.
	leader := s.View.Members[s.View.Leader]
	if faulty != "" && !leader.State.Publishes() {
		if fault, _ := o.awaitAnswer(ctx, s.View, s.View.Leader); fault != "" {
			return faulty, nil
		}
	}
	return "", fmt.Errorf("%w: %s stays the leader.\n%s", api.ErrConflict, leader.Node, strings.Join(refusals, "\n"))
}

// awaitAnswer returns what a member finds for a roll call that began after the view before.
// For one of an earlier release, it goes by the error that the member shows.
func (o *Service) awaitAnswer(ctx context.Context, before store.View, id string) (fault string, answered bool) {
	if member := before.Members[id]; !member.Answers {
		return member.Error, true
	}
	o.observer.Await(ctx, func(now observe.State) bool {
		member, present := now.View.Members[id]
		call := now.View.RollCall.ID
		fault, answered = member.Answer.Fault, call != before.RollCall.ID && member.Answer.Call == call
		return answered || !present || now.View.Term != before.Term
	})
	if !answered {
		return "", false
	}
	return fault, true
}

func (o *Service) awaitSuccessor(ctx context.Context, before store.View, successor string) error {
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	var view store.View
	settled := o.observer.Await(ctx, func(now observe.State) bool {
		view = now.View
		member := view.Members[view.Leader]
		hasTried := member.State != api.Standby && (member.State != api.Connecting || member.Error != "")
		return view.Term != before.Term && view.Leader != "" && hasTried
	})
	leader := view.Members[view.Leader]
	switch {
	case view.Leader == successor && before.Members[before.Leader].State.Publishes() && leader.State == api.Halted:
		// The error stays out of this one, which is logged, because it can hold row data.
		return fmt.Errorf("%w: %s has taken over, but has halted; the status says why", api.ErrConflict, leader.Node)
	case view.Leader == successor:
		return nil
	case !settled:
		return fmt.Errorf("%w: the leader has not handed over yet", api.ErrUnconfirmed)
	}
	return fmt.Errorf("%w: another replica took over meanwhile", api.ErrConflict)
}
