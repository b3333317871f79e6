package transactions

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestCascadesArePublishedOrWarnedOf(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "cascade")
	child := func(name, rule string) string {
		return "CREATE TABLE " + name + " (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES t (id) ON DELETE " + rule + ")"
	}
	f.exec(t, child("child", "CASCADE"), child("unselected", "SET NULL"),
		child("strict", "RESTRICT"), insert("t", 1), "INSERT child VALUES (2, 1)")
	f.Settings["tables.exclude"] = f.Name + ".unselected"
	r := f.lead(t)
	f.exec(t, "DELETE FROM t")

	if shared.mysql.MySQLAtLeast(9, 6) {
		f.expect(t, "delete child 2, delete t 1!")
		if strings.Contains(r.Log(t), "CASCADE") {
			t.Error("cascades are warned of, although they are published")
		}
		return
	}
	f.expect(t, "delete t 1!")
	if f.mysql.MariaDB { // which hides the rules from an account with only SELECT
		if warning := awaitWarning(t, r, "may CASCADE"); !strings.Contains(warning, "GRANT REFERENCES") {
			t.Errorf("the warning has no remedy: %s", warning)
		}
		f.mysql.Unlogged(t, "GRANT REFERENCES ON *.* TO "+rig.User)
		defer f.mysql.Unlogged(t, "REVOKE REFERENCES ON *.* FROM "+rig.User)
		r.Stop(t)
		r = f.lead(t)
	}
	warning := awaitWarning(t, r, "with CASCADE or SET NULL")
	if !strings.Contains(warning, f.Name+".child") || strings.Contains(warning, "unselected") || strings.Contains(warning, "strict") {
		t.Errorf("the warning should name only the selected table that cascades: %s", warning)
	}
}
