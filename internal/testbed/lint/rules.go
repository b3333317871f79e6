//go:build ruleguard

// Package lint holds the project's own rules, which golangci-lint applies through gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// oneThingAStatement keeps a change of state from hiding in the head of an if or a switch.
// A pattern cannot have a wildcard after else, so each form of if is spelt out.
func oneThingAStatement(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
		`switch $init; $_.(type) { $*_ }`,
		`switch $init; $_ := $_.(type) { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\pL\d_, ]+:=`)).
		Report(`only declare variables here; give "$init" a statement of its own`)
}

// oneError keeps callers from having to tell two errors apart by their place.
//
// It reads the results as they are declared, since the type of a returned nil says nothing. It finds them in the
// text of the whole function, because ruleguard panics on a variable for the results of a function that has none.
func oneError(m dsl.Matcher) {
	const (
		head = `^func([^{]|\{\})*\) \(`
		// (a, b error)
		grouped = head + `([^{]*, )?\w+, \w+ error\) \{`
		// (error, error) or (a error, n int, b error)
		apart = head + `([^(){]*, )?(\w+ )?error, ([^{]*, )?(\w+ )?error\) \{`
		// (chan error, error), which looks like a result that is named chan
		channel = head + `[^{]*chan error`
	)
	m.Match(`func $_($*_) $*_ { $*_ }`, `func ($_) $_($*_) $*_ { $*_ }`, `func($*_) $*_ { $*_ }`).
		Where(m["$$"].Text.Matches(grouped) || m["$$"].Text.Matches(apart) && !m["$$"].Text.Matches(channel)).
		Report(`return one error, as the last result; callers can tell its kind with errors.Is or errors.As`)
}
