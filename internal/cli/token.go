package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/binlogd/binlogd/internal/config"
)

// askToken reads a replica's token from a terminal, without an echo. It returns nothing if there is nobody to ask.
func (p Program) askToken(ctx context.Context, url string) config.Secret {
	in, ok := p.Stdin.(*os.File)
	if !ok {
		return ""
	}
	terminal := int(in.Fd())
	state, err := term.GetState(terminal)
	if err != nil || ctx.Err() != nil {
		return ""
	}
	_, _ = fmt.Fprintf(p.Stderr, "admin.token for %s: ", escape(url))
	defer func() { _, _ = fmt.Fprintln(p.Stderr) }()
	answers := make(chan []byte, 1)
	// A read of standard input cannot be interrupted; after a signal, this ends with the process.
	go func() {
		token, _ := term.ReadPassword(terminal)
		answers <- token
	}()
	select {
	case token := <-answers:
		return config.Secret(strings.TrimSpace(string(token)))
	case <-ctx.Done():
		_ = term.Restore(terminal, state) // the echo is still off
		return ""
	}
}
