package fault

// Cause is a kind of fault that a transaction has, and that can be seen without publishing it.
// Replicas tell each other of it, so its text must not change.
type Cause string

// The causes.
const (
	Statement        Cause = "a change was logged as a statement"
	Incident         Cause = "the source logged an incident"
	Savepoint        Cause = "a savepoint is spelt in two ways"
	PartialJSON      Cause = "only the changed part of a JSON document was logged"
	NoColumns        Cause = "a change was logged without any column"
	NoKey            Cause = "an insert was logged without all of its key"
	RowID            Cause = "a row is named only by the hidden row id of Aliyun RDS"
	UnreadableColumn Cause = "a column's type, character set or compression cannot be read"
)

// Mark adds the cause to any marks that err has. It returns nil as it is.
func (c Cause) Mark(err error) error {
	if err == nil {
		return nil
	}
	e := Of(err)
	e.Cause, e.Err = c, err
	return &e
}
