// Package fault marks errors with where they arose and what can be done about them.
//
// Invariants:
//   - The first mark stays, since it was made closest to the cause.
//   - Row data goes only in [Error.Private], which the status shows and the log does not.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Component is the part of the system that failed.
type Component string

// The components, as the errors metric labels them.
const (
	Source Component = "source"
	Decode Component = "decode"
	NATS   Component = "nats"
	Etcd   Component = "etcd"
)

// Error is a marked error. An unmarked one is expected to pass by itself.
type Error struct {
	Component Component
	// Halt means that a person must act.
	Halt bool
	// Local means that the fault may be this replica's alone, so that another could take over. A standby's probe
	// should find the same fault in itself, or two replicas that share it take turns at leading.
	Local bool
	// Transaction is the transaction that caused a halt. It is set only if skipping it would end the halt.
	Transaction gtid.GTID
	// Cause is set if later transactions can be searched for the same fault.
	Cause Cause
	Err   error
	// Private is row data that helps to find the cause. Status shows it; Error, and so the log, does not.
	Private string
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Halt makes an error that a person must act on. Its text gives cause and remedy.
func Halt(c Component, format string, args ...any) error {
	return &Error{Component: c, Halt: true, Err: fmt.Errorf(format, args...)}
}

// Local adds that mark to any that err has. It returns nil as it is.
func Local(err error) error {
	if err == nil {
		return nil
	}
	e := Of(err)
	e.Local, e.Err = true, err
	return &e
}

// Unreachable marks a failure to get through to a server.
func Unreachable(c Component, err error) error { return mark(Error{Component: c, Local: true}, err) }

// In marks a failure that is expected to pass by itself.
func In(c Component, err error) error { return mark(Error{Component: c}, err) }

// mark gives err the marks of e. It returns nil as it is, and likewise an error that already has marks.
func mark(e Error, err error) error {
	if err == nil || Of(err).Component != "" {
		return err
	}
	e.Err = err
	return &e
}

// Of returns the marks on err.
func Of(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return *e
	}
	return Error{Err: err}
}

// Describe gives all that is known of err, for status and never for logs.
func Describe(err error) string {
	if err == nil {
		return ""
	}
	return strings.TrimSpace(err.Error() + " " + Of(err).Private)
}
