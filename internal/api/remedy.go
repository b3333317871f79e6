package api

// Remedy holds the commands that a status's error names.
type Remedy struct {
	Commands []Command `json:"commands"`
	// LocalAdmin is set if the client that asks may give no orders. It is the URL that takes them on the replica's own host.
	LocalAdmin string `json:"local_admin,omitempty"`
}

// Command is one step of a remedy.
type Command struct {
	// Mention is the part of the error that names it.
	Mention string `json:"mention"`
	// Line is for a POSIX shell, and lacks only --admin. With SQL it is statements for the source.
	Line string `json:"line"`
	SQL  bool   `json:"sql,omitempty"`
	// Placeholders lists the words of Line that a person must fill in.
	Placeholders []string `json:"placeholders,omitempty"`
}
