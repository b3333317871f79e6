package source

import (
	"errors"

	"github.com/binlogd/binlogd/internal/mysql/schema"
)

var errNoCatalogue = errors.New("the catalogue cannot be read yet")

// SchemaServer returns what must be known of this server to read its DDL.
func (c *Conn) SchemaServer() (schema.Server, error) { return schema.Server{}, errNoCatalogue }

// Definitions calls each with every database and table that the account can see, outside the system's.
func (c *Conn) Definitions(s schema.Server, each func(schema.Change)) error { return errNoCatalogue }

// Definition reads the definition of one table or database. It fails only if the server does.
func (c *Conn) Definition(s schema.Server, n schema.Name) (schema.Change, error) {
	return schema.Change{}, errNoCatalogue
}

// SeesDefinitions reports whether the account has SELECT or REFERENCES on anything outside the system's databases.
func (c *Conn) SeesDefinitions() (bool, error) { return false, errNoCatalogue }
