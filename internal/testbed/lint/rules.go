//go:build ruleguard

// Package lint holds the project's own rules, which golangci-lint applies through gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// oneThingAStatement keeps a change of state from hiding in the head of an if or a switch.
func oneThingAStatement(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`, `if $init; $_ { $*_ } else $_`,
		`switch $init; { $*_ }`, `switch $init; $_ { $*_ }`,
	).
		Where(m["init"].Node.Is("Stmt") && !m["init"].Text.Matches(`^[\w, ]+:=`)).
		Report(`only declare variables here; give "$init" a statement of its own`)
}

// oneError keeps callers from having to tell two errors apart by their place.
func oneError(m dsl.Matcher) {
	m.Match(`return $*_, $a, $b`).
		Where(m["a"].Type.Is("error")).
		Report(`return one error, as the last result; callers can tell its kind with errors.Is or errors.As`)
}
