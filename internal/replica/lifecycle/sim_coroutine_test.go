package lifecycle_test

// coroutine runs a function in turns with its caller, so that only one of them moves at a time.
// iter.Pull does the same, but the race detector never frees its state for one, and that adds up to gigabytes here.
type coroutine struct {
	resumed, yielded chan struct{}
	killed, done     bool
}

// newCoroutine returns one that calls f at the first resume. It must be resumed to its end, or killed.
func newCoroutine(f func()) *coroutine {
	c := &coroutine{resumed: make(chan struct{}), yielded: make(chan struct{})}
	go func() {
		defer close(c.yielded)
		<-c.resumed
		if !c.killed {
			f()
		}
		c.done = true
	}()
	return c
}

// resume lets the function go on until it yields or returns.
func (c *coroutine) resume() {
	if !c.done {
		c.resumed <- struct{}{}
		<-c.yielded
	}
}

// kill lets the function run to its end, with each yield reporting false at once.
func (c *coroutine) kill() {
	c.killed = true
	c.resume()
}

// yield is for the function. It waits to be resumed, and reports whether the coroutine still lives.
func (c *coroutine) yield() bool {
	if !c.killed {
		c.yielded <- struct{}{}
		<-c.resumed
	}
	return !c.killed
}
