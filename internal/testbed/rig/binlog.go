package rig

// Place is a point in a server's binlog.
type Place struct {
	File   string `json:"file"`
	Offset int    `json:"pos"`
	GTIDs  string `json:"gtids"`
}

// Rotate begins a new binlog file and returns its start.
func (s *MySQLServer) Rotate(t T) Place {
	t.Helper()
	s.Unlogged(t, "FLUSH BINARY LOGS")
	files := s.Rows(t, "SHOW BINARY LOGS")
	return Place{File: files[len(files)-1]["Log_name"], Offset: 4, GTIDs: s.GTIDs(t)}
}

// BinlogEvents lists all that the server has logged so far, file by file. It
// closes the present file first, since the server fails to list an event that
// another session has half written.
func (s *MySQLServer) BinlogEvents(t T) [][]map[string]string {
	t.Helper()
	open := s.Rotate(t).File
	var events [][]map[string]string
	for _, file := range s.Rows(t, "SHOW BINARY LOGS") {
		if file["Log_name"] == open {
			break
		}
		events = append(events, s.Rows(t, "SHOW BINLOG EVENTS IN ?", file["Log_name"]))
	}
	return events
}
