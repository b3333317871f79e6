package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Disconnect is an order to stop reading the source.
type Disconnect struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Until is nil when only a connect ends the order.
	Until *time.Time `json:"until"`
	// Began is when the pause began, if an earlier order began it.
	Began time.Time `json:"began,omitzero"`
	// Earlier lists the orders that this one has joined, latest first. None ends later than this one.
	Earlier []Disconnect `json:"earlier,omitempty"`
}

// Replacement is consent to end a disconnect that is in force.
type Replacement struct {
	Replace bool `json:"replace,omitempty"`
	// Seen limits the consent to the order with this Since.
	Seen time.Time `json:"seen,omitzero"`
}

const (
	// maxEarlier bounds Earlier, since every record repeats it.
	maxEarlier = 3
	// sameEnd is how far apart two ends can be and count as one, as when two clients give one order at once.
	sameEnd = time.Second
)

// PausedSince returns when the pause began.
func (d Disconnect) PausedSince() time.Time { return cmp.Or(d.Began, d.Since) }

// EndsBefore reports whether d would let streaming resume sooner than other.
func (d Disconnect) EndsBefore(other Disconnect) bool {
	return d.Until != nil && (other.Until == nil || d.Until.Before(other.Until.Add(-sameEnd)))
}

// After returns what holds once d is given while present, which may be nil, is in force.
// Without consent, d joins the present order, or fails with ErrConflict if it would cut that short.
func (d Disconnect) After(present *Disconnect, consent Replacement) (*Disconnect, error) {
	switch {
	case present == nil:
		return &d, nil
	case present.Since.Equal(d.Since) && present.By == d.By: // etcd took it after all
		return present, nil
	}
	d.Began = present.PausedSince()
	switch {
	case consent.Replace && (consent.Seen.IsZero() || consent.Seen.Equal(present.Since)):
		return &d, nil
	case consent.Replace:
		return nil, fmt.Errorf("%w: the disconnect in force is no longer the one that was seen; it was %s", ErrConflict, present.describe())
	case d.EndsBefore(*present):
		return nil, fmt.Errorf(`%w: this would cut short the disconnect that was %s. To replace that, give --replace, or "replace": true`,
			ErrConflict, present.describe())
	case d.Until != nil && d.Until.Before(*present.Until):
		d.Until = present.Until
	}
	d.Earlier = d.othersIn(*present)
	return &d, nil
}

// othersIn lists present's orders that are not over, and that d does not repeat.
func (d Disconnect) othersIn(present Disconnect) []Disconnect {
	latest := Disconnect{By: present.By, Reason: present.Reason, Since: present.Since, Until: present.Until}
	others := slices.DeleteFunc(slices.Concat([]Disconnect{latest}, present.Earlier), func(e Disconnect) bool {
		return e.By == d.By && e.Reason == d.Reason || e.Until != nil && e.Until.Before(d.Since)
	})
	if len(others) > maxEarlier { // the first stays, since it tells why the pause began
		others = slices.Delete(others, maxEarlier-1, len(others)-1)
	}
	return others
}

func (d Disconnect) describe() string {
	text := fmt.Sprintf("ordered by %s at %s, until ", d.By, d.Since.UTC().Format(time.RFC3339))
	if d.Until == nil {
		text += "someone connects"
	} else {
		text += d.Until.UTC().Format(time.RFC3339)
	}
	if d.Reason == "" {
		return text + ", with no reason given"
	}
	return fmt.Sprintf("%s, for the reason %q", text, d.Reason)
}
