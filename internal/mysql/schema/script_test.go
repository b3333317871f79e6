package schema_test

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/schema"
)

func TestParseScript(t *testing.T) {
	const orders = "CREATE TABLE orders (id INT UNSIGNED PRIMARY KEY, note CHAR(4) DEFAULT ';')"
	name := schema.Name{DB: "d", Name: "orders"}
	in := schema.Session{Server: mysql, DB: "d"}
	want, err := schema.ParseScript(orders, in, name, "latin1")
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{
		want.SQL(name),
		strings.Replace(orders, "orders", "orders_backup", 1) + ";\r\n",
		"-- a dump\n/*!40101 SET NAMES utf8 */;\nDROP TABLE IF EXISTS orders;\nCREATE TABLE other (n INT);\n" + orders +
			";\n/*!40000 ALTER TABLE orders DISABLE KEYS */;\nINSERT INTO orders VALUES (1, 'a;b');\n",
	} {
		if got, err := schema.ParseScript(script, in, name, "latin1"); err != nil || got.SQL(name) != want.SQL(name) {
			t.Errorf("%q gives %+v, %v", script, got, err)
		}
	}
	for script, cause := range map[string]string{
		"": "no CREATE TABLE",
		orders + "; ALTER TABLE orders DROP note":        "alters the table",
		"CREATE TABLE a (n INT); CREATE TABLE b (n INT)": "2 statements",
		"CREATE TABLE orders LIKE other":                 "list of columns",
		"CREATE TABLE orders (id INT":                    "ends where",
		`CREATE TABLE "orders" ("id" INT)`:               "double quotes",
	} {
		if _, err := schema.ParseScript(script, in, name, "latin1"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", script, err, cause)
		}
	}
}

func TestParseScriptFromTheClient(t *testing.T) {
	const (
		orders = "CREATE TABLE `orders` (\n  `id` int NOT NULL,\n  `kind` enum('a\\\\n','b\\n','c\td |') DEFAULT NULL,\n" +
			"  PRIMARY KEY (`id`)\n) ENGINE=InnoDB DEFAULT CHARSET=cp1251"
		other      = "CREATE TABLE `other` (\n  `n` int DEFAULT NULL\n) ENGINE=InnoDB DEFAULT CHARSET=greek"
		partitions = "\n/*!50100 PARTITION BY HASH (`id`)\nPARTITIONS 2 */"
		row        = "*************************** 1. row ***************************\n"
		rule       = "+--------+--------------+\n"
	)
	name := schema.Name{DB: "d", Name: "orders"}
	in := schema.Session{Server: mysql, DB: "d"}
	want, err := schema.ParseScript(orders, in, name, "latin1")
	if err != nil {
		t.Fatal(err)
	}
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\t", `\t`).Replace
	for _, output := range []string{
		"Table\tCreate Table\norders\t" + escape(orders) + "\n",
		"other\t" + escape(other) + "\norders\t" + escape(orders+partitions) + "\n",
		"Table\tCreate Table\norders\t" + orders + "\n",
		row + "orders\n" + orders + "\n",
		"mysql> SHOW CREATE TABLE orders\\G\n" + row + "       Table: orders\nCreate Table: " + orders + "\n1 row in set (0.00 sec)\n",
		rule + "| Table  | Create Table |\n" + rule + "| orders | " + orders + " |\n" + rule,
	} {
		for _, saved := range []string{output, strings.ReplaceAll(output, "\n", "\r\n")} {
			if got, err := schema.ParseScript(saved, in, name, "latin1"); err != nil || got.SQL(name) != want.SQL(name) {
				t.Errorf("%q gives %+v, %v", saved, got, err)
			}
		}
	}
}
