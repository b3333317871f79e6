package values

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// Both tools fill a copy of the table and then swap the two. The statements are theirs, in their order.
func TestOnlineMigrations(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool       string
		statements []string
		// alone is what a reader of only the migrated table gets.
		alone string
	}{
		{"ghost", []string{
			"drop /* gh-ost */ table if exists `_items_ghc`",
			"create /* gh-ost */ table `_items_ghc` (id bigint unsigned auto_increment, hint varchar(64) charset ascii not null, " +
				"value varchar(4096) charset ascii not null, primary key(id), unique key hint_uidx(hint)) " +
				"auto_increment=256 comment='gh-ost changelog'",
			"create /* gh-ost */ table `_items_gho` like `items`",
			"alter /* gh-ost */ table `_items_gho` " + migration,
			"insert /* gh-ost */ into `_items_ghc` (id, hint, value) values (NULLIF(2, 0), 'state', 'GhostTableMigrated') " +
				"on duplicate key update value=VALUES(value)",
			"UPDATE items SET n = 20 WHERE id = 2",
			"replace /* gh-ost */ into `_items_gho` (id, n) values (2, 20)",
			"insert /* gh-ost */ ignore into `_items_gho` (id, n) " +
				"(select id, n from `items` force index (`PRIMARY`) where id >= 1 and id <= 3 lock in share mode)",
			"DELETE FROM items WHERE id = 3",
			"delete /* gh-ost */ from `_items_gho` where id = 3",
			"create /* gh-ost */ table `_items_del` (id int auto_increment primary key) engine=InnoDB comment='ghost-cut-over-sentry'",
			"lock /* gh-ost */ tables `items` write, `_items_del` write",
			"drop /* gh-ost */ table if exists `_items_del`",
			"unlock /* gh-ost */ tables",
			"rename /* gh-ost */ table `items` to `_items_del`, `_items_gho` to `items`",
			"drop /* gh-ost */ table if exists `_items_ghc`",
			"drop /* gh-ost */ table if exists `_items_del`",
		}, "update items; delete items; rename _items_del from items; rename items from _items_gho"},
		{"percona", []string{
			"CREATE TABLE `_items_new` (\n  `id` int NOT NULL,\n  `old` int DEFAULT NULL,\n  `n` int DEFAULT NULL,\n  PRIMARY KEY (`id`)\n) " +
				"ENGINE=InnoDB DEFAULT CHARSET=utf8mb4",
			"ALTER TABLE `_items_new` " + migration,
			"CREATE TRIGGER pt_osc_del AFTER DELETE ON `items` FOR EACH ROW DELETE IGNORE FROM `_items_new` WHERE `_items_new`.id <=> OLD.id",
			"CREATE TRIGGER pt_osc_upd AFTER UPDATE ON `items` FOR EACH ROW BEGIN " +
				"DELETE IGNORE FROM `_items_new` WHERE !(OLD.id <=> NEW.id) AND `_items_new`.id <=> OLD.id; " +
				"REPLACE INTO `_items_new` (id, n) VALUES (NEW.id, NEW.n); END",
			"CREATE TRIGGER pt_osc_ins AFTER INSERT ON `items` FOR EACH ROW REPLACE INTO `_items_new` (id, n) VALUES (NEW.id, NEW.n)",
			"UPDATE items SET n = 20 WHERE id = 2",
			"INSERT LOW_PRIORITY IGNORE INTO `_items_new` (id, n) SELECT id, n FROM `items` LOCK IN SHARE MODE " +
				"/*pt-online-schema-change 1 copy table*/",
			"DELETE FROM items WHERE id = 3",
			"ANALYZE TABLE `_items_new`",
			"RENAME TABLE `items` TO `_items_old`, `_items_new` TO `items`",
			"DROP TABLE IF EXISTS `_items_old`",
			"DROP TRIGGER IF EXISTS pt_osc_del", "DROP TRIGGER IF EXISTS pt_osc_upd", "DROP TRIGGER IF EXISTS pt_osc_ins",
		}, "update items; delete items; rename _items_old from items; rename items from _items_new"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			all := newFixture(t, c.tool)
			one := follow(t, all.db, all.db+".items")
			replay(t, all.db, all.run(t, slices.Concat(
				[]string{"CREATE TABLE items (id INT PRIMARY KEY, old INT, n INT)", "INSERT INTO items VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)"},
				c.statements,
				[]string{"UPDATE items SET unit = 'g' WHERE id = 1"})...))
			one.expect(t, one.Until(t, func(m rig.Message) bool { return slices.Contains(m.Changed, "unit") }),
				"create items; insert items; insert items; insert items; "+c.alone+"; update items")
		})
	}
}

const migration = "DROP old, ADD unit CHAR(2) NOT NULL DEFAULT 'kg' FIRST"
