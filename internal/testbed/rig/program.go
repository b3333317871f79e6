package rig

// Program launches any other command, with env as its only variables.
func Program(t T, name string, env []string, path string, args ...string) *Process {
	t.Helper()
	p := newProcess(t, name, TempDir(t), path, args...)
	p.env = env
	p.ready = func(T) error { return nil }
	p.Launch(t)
	return p
}
