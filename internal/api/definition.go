package api

// Definition is the definition that a table's rows are read under, at the environment's position.
type Definition struct {
	DB    string `json:"db"`
	Table string `json:"table"`
	// SQL is a CREATE TABLE. It has the columns, keys and character sets, and nothing that events do not depend on.
	SQL      string `json:"sql"`
	Position string `json:"position"`
	// Key names the columns by which events know a row. It is absent if the table has no key.
	Key []string `json:"key,omitempty"`
}

// DefinitionRequest supplies a table's definition.
type DefinitionRequest struct {
	// SQL holds a CREATE TABLE. Among several statements, the one that creates this table counts.
	SQL string `json:"sql"`
}
