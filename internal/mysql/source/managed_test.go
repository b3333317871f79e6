package source

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestManagedServicesAreToldOfParameters(t *testing.T) {
	for _, c := range []struct {
		service, version string
		variables        map[string]string
		advice           []string
	}{
		{"Amazon RDS", "8.0.35", map[string]string{"basedir": "/rdsdbbin/mysql-8.0.35.R2/"},
			[]string{"automated backups", "binlog_row_metadata to FULL in the DB parameter group", "enforce_gtid_consistency to WARN",
				"gtid-mode to ON_PERMISSIVE in the DB parameter group for every instance", "change any such replica first"}},
		{"Amazon RDS", "10.11.6-MariaDB-log", map[string]string{"basedir": "/rdsdbbin/mariadb-10.11.6.R1/"},
			[]string{"binlog_format to ROW in the DB parameter group"}},
		{"Amazon Aurora", "8.0.32", map[string]string{"basedir": "/rdsdbbin/oscar-8.0.mysql_aurora.3.05.2/", "aurora_version": "3.05.2"},
			[]string{"binlog_row_metadata to FULL in the DB cluster parameter group"}},
		{"Cloud SQL", "8.0.31-google", nil, []string{"point-in-time recovery", "binlog_row_metadata to FULL in the instance's database flags"}},
		{"Cloud SQL", "8.0.31", map[string]string{"version_comment": "(Google)"}, []string{"database flags"}},
		{"Aliyun RDS", "8.0.36", map[string]string{"rds_release_date": "20240731"},
			[]string{"binlog_row_metadata to FULL in the instance's parameters"}},
		{"", "8.4.2", map[string]string{"basedir": "/home/rdsdbbin/"}, []string{"Add log_bin", "SET PERSIST binlog_row_metadata = FULL;"}},
		{"", "10.11.6-MariaDB", nil, []string{"option file to match", "Run: STOP REPLICA SQL_THREAD; SET GLOBAL binlog_format = ROW;"}},
		{"", "5.7.44-log", map[string]string{"server_id": "0", "binlog_row_metadata": ""},
			[]string{"log_bin and a server_id", "Step 2: Only then, on this server: STOP SLAVE SQL_THREAD; SET GLOBAL binlog_format = ROW;"}},
	} {
		s := Server{Version: c.version, MariaDB: strings.Contains(c.version, "MariaDB"), Replication: Replication{Replicates: true},
			Variables: map[string]string{
				"log_bin": "OFF", "binlog_format": "MIXED", "binlog_row_metadata": "MINIMAL", "gtid_mode": "OFF_PERMISSIVE",
			}}
		maps.Copy(s.Variables, c.variables)
		service, managed := s.Service()
		if service.Name != c.service || managed != (c.service != "") {
			t.Errorf("%s with %v is taken for %q, want %q", c.version, c.variables, service.Name, c.service)
		}
		text := s.Describe(slices.Concat(s.settingProblems(true), s.Warnings(), s.Advice())...)
		for _, advice := range c.advice {
			if !strings.Contains(text, advice) {
				t.Errorf("%q lacks %q", text, advice)
			}
		}
		if managed && (strings.Contains(text, "SET ") || strings.Contains(text, "option file")) {
			t.Errorf("%s is told to do what it forbids: %s", c.service, text)
		}
	}
}

// An ordinary server stands in for the services: it is given their marks, and Amazon's table.
func TestManagedServicesAreWarnedOfShortRetention(t *testing.T) {
	server := rig.MySQL(t)
	server.Unlogged(t, "CREATE TABLE mysql.rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100))")
	const hours = "REPLACE INTO mysql.rds_configuration VALUES ('binlog retention hours', "
	for _, c := range []struct{ mark, sql, warning string }{
		{"aurora_version", hours + "NULL)", "is not set.*rds_set_configuration"},
		{"aurora_version", hours + "'2')", "is only 2;"},
		{"aurora_version", hours + "'168')", ""},
		{"aurora_version", "REVOKE SELECT ON *.* FROM " + rig.User, "cannot be read without SELECT"},
		{"rds_release_date", "DO 0", "Aliyun RDS removes binlogs.*backup settings"},
	} {
		server.Unlogged(t, c.sql)
		conn, err := Dial(t.Context(), config.Source{User: rig.User, Password: rig.Password, Timeout: rig.Patience}, server.Addr)
		if err != nil {
			t.Fatal(err)
		}
		conn.Variables[c.mark] = "1"
		_, problems, err := conn.Expiry()
		conn.Close()
		if text := conn.Describe(problems...); err != nil || (problems == nil) != (c.warning == "") ||
			!regexp.MustCompile(c.warning).MatchString(text) {
			t.Errorf("after %s: %q, %v; want %q", c.sql, text, err, c.warning)
		}
	}
}
