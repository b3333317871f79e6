package api

// SearchResult is what a replica finds of a row, within its bounds. It has row data.
type SearchResult struct {
	// History is nil if the time ran out.
	History *RowHistory `json:"history"`
	// CutShort says what the bounds have left out, which `binlogd find` gives. It is empty if the answer is whole.
	CutShort []Remark `json:"cut_short"`
}
