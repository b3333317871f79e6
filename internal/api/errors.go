package api

import "errors"

// Orders wrap these so that the HTTP server can choose a status code.
var (
	// ErrInvalid means that the request itself is wrong (400).
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound means that the request names something that does not exist (404).
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the environment's state forbids the request (409).
	ErrConflict = errors.New("not possible now")
	// ErrUnavailable means that a server which the request needs did not answer (503).
	ErrUnavailable = errors.New("unavailable")
	// ErrUnconfirmed means that the order is stored but no leader has confirmed it yet (504).
	ErrUnconfirmed = errors.New("not confirmed")
)
