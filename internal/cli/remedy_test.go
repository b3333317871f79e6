package cli

import (
	"slices"
	"testing"
)

func TestRemediesRunAsTheyAreOrSayWhatTheyLack(t *testing.T) {
	const end = " --env prod --admin http://a:1"
	for problem, want := range map[string][]string{
		"run `binlogd position skip 0-1-5`, yes, `binlogd position skip 0-1-5`": {"binlogd position skip 0-1-5" + end},
		"`binlogd position set latest`, then `binlogd snapshot`": {
			"binlogd position set latest" + end, "fill in DB.TABLE...: binlogd snapshot DB.TABLE..." + end,
		},
		"`binlogd position skip --all` lists them":        {"binlogd position skip --all" + end},
		"`binlogd position skip`":                         {"fill in POSITION: binlogd position skip POSITION" + end},
		"`binlogd position set TIME`":                     {"fill in TIME: binlogd position set TIME" + end},
		"`binlogd position set`":                          {"fill in POSITION: binlogd position set POSITION" + end},
		"`binlogd schema set SHOP.ORDERS --file FILE`":    {"fill in FILE: binlogd schema set SHOP.ORDERS --file FILE" + end},
		"`binlogd snapshot 'shop.*'`":                     {"binlogd snapshot 'shop.*'" + end},
		"source a: it is MIXED. Run: SET GLOBAL x = 1;":   {"on the source: SET GLOBAL x = 1;"},
		"table `binlogd snapshot a;b $(c)`":               {"binlogd snapshot 'a;b' '$(c)'" + end},
		"table `binlogd position set latest --yes`":       nil,
		"table `binlogd status --admin http://b:1`":       nil,
		"`binlogd check`, `binlogd nonsense`, `binlogd `": nil,

		"its definition: run GRANT REFERENCES ON `a`.`b` TO 'c'@'%'; binlogd then goes on by itself. Or `binlogd position skip 0-1-5`": {
			"on the source: GRANT REFERENCES ON `a`.`b` TO 'c'@'%';", "binlogd position skip 0-1-5" + end,
		},
		"its definition: run GRANT REFERENCES ON `a`.`b``; DROP TABLE c; -- ` TO 'c'@'%'; binlogd then goes on by itself": nil,
	} {
		var got []string
		for _, command := range (Program{}).remedies("prod", problem) {
			got = append(got, remedyLine(command, "http://a:1"))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", problem, got, want)
		}
	}
}
