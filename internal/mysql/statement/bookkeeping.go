package statement

import (
	"slices"
	"strings"
)

// Bookkeeping says how certain it is that a Write only updates the records of a tool
// or a cloud provider, such as a heartbeat or checksums, and none of the user's data.
type Bookkeeping uint8

// The degrees of Bookkeeping.
const (
	NotBookkeeping Bookkeeping = iota
	// LikeBookkeeping is the form of a tool's statement, but one that an application could have too.
	LikeBookkeeping
	IsBookkeeping
)

// bookkeeping classifies a write of one table. rest is the parser just after that table's name.
// Percona's tools let the table be named at will, so their statements are known by their columns.
func bookkeeping(table Table, rest parser) Bookkeeping {
	switch table {
	case Table{"percona", "checksums"}, Table{"percona", "heartbeat"},
		Table{"mysql", "rds_heartbeat2"}, Table{"mysql", "ha_health_check"}: // Amazon's and Aliyun's
		return IsBookkeeping
	}
	switch rest.form() {
	case "( db tbl chunk chunk_index lower_boundary upper_boundary this_cnt this_crc", // pt-table-checksum
		"set chunk_time master_crc master_cnt where db tbl chunk",
		"set chunk_time source_crc source_cnt where db tbl chunk",
		"( ts server_id file position relay_master_log_file exec_master_log_pos", // pt-heartbeat
		"( ts server_id file position relay_source_log_file exec_source_log_pos",
		"set ts file position relay_master_log_file exec_master_log_pos where server_id",
		"set ts file position relay_source_log_file exec_source_log_pos where server_id":
		return IsBookkeeping
	case "where db tbl": // pt-table-checksum deletes a table's old checksums first
		return byName(table, "checksum")
	case "( ts server_id": // pt-heartbeat's first row
		return byName(table, "heartbeat")
	}
	return NotBookkeeping
}

// byName classifies by the table's name, for a statement whose form an application could have too.
func byName(table Table, word string) Bookkeeping {
	if table.DB == "percona" || strings.Contains(strings.ToLower(table.Name), word) {
		return IsBookkeeping
	}
	return LikeBookkeeping
}

// form lists the columns that an INSERT names, or that an UPDATE or DELETE sets to and compares with
// plain values. It is empty for any other statement, and for one with more columns than a tool uses.
func (p *parser) form() string {
	const most = 10
	var words []string
	if p.accept("(") {
		for words = append(words, "("); p.token.IsName() && len(words) < most; p.accept(",") {
			words = append(words, p.name())
		}
		if !p.token.Is(")") {
			return ""
		}
		return strings.ToLower(strings.Join(words, " "))
	}
	for p.token.Is("SET", "WHERE") && len(words) < most {
		words = append(words, p.name())
		for more := true; more && len(words) < most; more = p.accept(",", "AND") {
			words = append(words, p.name())
			if !p.accept("=") || !p.plainValue() {
				return ""
			}
		}
	}
	if p.token.Kind != End {
		return ""
	}
	return strings.ToLower(strings.Join(words, " "))
}

// plainValue takes a string, an unsigned number or NULL.
func (p *parser) plainValue() bool {
	if p.token.Kind == Literal || p.token.Is("NULL") {
		p.advance()
		return true
	}
	digits := func() bool {
		text := []byte(p.name())
		return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < '0' || c > '9' })
	}
	return digits() && (!p.accept(".") || digits())
}
