//go:build ruleguard

package main

// The linter compiles the project's rules in the module that it checks, so this module must require their library too.
import _ "github.com/quasilyte/go-ruleguard/dsl"
