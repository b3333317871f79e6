package source

import "strings"

// Service is a provider that runs the server and does not allow SET GLOBAL.
type Service struct {
	Name string

	settings     string // where variables are set instead
	gtidMode     string // its name for gtid_mode
	enableBinlog string
	// retention says where to keep the binlog for longer. It is empty at Amazon, where SQL does that.
	retention string
}

// Service recognises a managed server.
func (s Server) Service() (Service, bool) {
	switch v := s.Variables; {
	case v["aurora_version"] != "": // its basedir is like RDS's
		return Service{
			Name: "Amazon Aurora", settings: "the DB cluster parameter group", gtidMode: "gtid-mode",
			enableBinlog: "On Amazon Aurora, set binlog_format to ROW in the DB cluster parameter group, restart the writer, and read from that",
		}, true
	case strings.HasPrefix(v["basedir"], "/rdsdbbin/"):
		return Service{
			Name: "Amazon RDS", settings: "the DB parameter group", gtidMode: "gtid-mode",
			enableBinlog: "On Amazon RDS, turn automated backups on, with a backup retention period of a day or more",
		}, true
	case strings.Contains(s.Version, "-google") || v["version_comment"] == "(Google)":
		return Service{
			Name: "Cloud SQL", settings: "the instance's database flags", gtidMode: "gtid_mode",
			enableBinlog: "On Cloud SQL, turn point-in-time recovery on, or binary logging for a replica",
			retention:    "the instance's days of transaction logs, and its flag binlog_expire_logs_seconds",
		}, true
	case v["rds_release_date"] != "":
		return Service{
			Name: "Aliyun RDS", settings: "the instance's parameters", gtidMode: "gtid_mode",
			enableBinlog: "On Aliyun RDS, read from an instance that keeps a binlog, such as the primary",
			retention:    "the local log retention policy in the instance's backup settings",
		}, true
	}
	return Service{}, false
}

func (s Service) set(what string) string {
	return "On " + s.Name + ", set " + what + " in " + s.settings
}
