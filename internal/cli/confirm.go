package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
)

// confirm asks a question and returns an error unless the answer is yes.
func (p Program) confirm(ctx context.Context, question string) error {
	_, _ = fmt.Fprint(p.Stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	// A read of standard input cannot be interrupted; after a signal, this ends with the process.
	go func() {
		line, _ := bufio.NewReader(p.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed; answer yes, or pass --yes")
}
