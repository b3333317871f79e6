package rig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// mysqlVersion is what gets installed when no server is found.
const mysqlVersion = "8.4.2"

// versionPattern tells a version to install from the name of a program.
var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// mysqld is one build of the server.
type mysqld struct {
	path    string
	version string // as --version prints it
	mariaDB bool
	// before8 is set for MySQL 5.7.
	before8 bool
}

// findMysqld returns the server named by BINLOGD_TEST_MYSQLD, else MySQL from
// PATH, else its own installation.
func findMysqld(t T) (mysqld, error) {
	if name := os.Getenv("BINLOGD_TEST_MYSQLD"); versionPattern.MatchString(name) {
		return provideMySQL(t, name)
	} else if name != "" {
		d, err := inspectMysqld(t.Context(), name)
		if err != nil {
			return d, fmt.Errorf("BINLOGD_TEST_MYSQLD must name a mysqld or a version of MySQL: %w", err)
		}
		return d, nil
	}
	// MariaDB installs a mysqld too, but is tested only when asked for.
	if d, err := inspectMysqld(t.Context(), "mysqld"); err == nil && !d.mariaDB {
		return d, nil
	}
	return provideMySQL(t, mysqlVersion)
}

func provideMySQL(t T, version string) (mysqld, error) {
	prefix, err := provide("mysql-"+version, func(prefix string) error { return installMySQL(t, version, prefix) })
	if err != nil {
		return mysqld{}, err
	}
	return inspectMysqld(t.Context(), filepath.Join(prefix, "bin", "mysqld"))
}

func inspectMysqld(ctx context.Context, name string) (mysqld, error) {
	// Tests run in their package's directory, so a relative path starts at the checkout.
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		root, err := moduleRoot()
		if err != nil {
			return mysqld{}, err
		}
		name = filepath.Join(root, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return mysqld{}, err
	}
	version, err := output(exec.CommandContext(ctx, path, "--no-defaults", "--version"))
	_, build, _ := strings.Cut(version, " Ver ") // the path comes first, and may say anything
	return mysqld{path: path, version: version, mariaDB: strings.Contains(build, "MariaDB"), before8: strings.HasPrefix(build, "5.")}, err
}

func installMySQL(t T, version, prefix string) error {
	if exists(filepath.Join(prefix, "bin", "mysqld")) {
		return nil
	}
	pkg := "mysql-server"
	if strings.HasPrefix(version, "5.") {
		pkg = "mysql" // the server had no package of its own yet
	}
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		t.Logf("installing MySQL %s into %s with %s", version, prefix, tool)
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		_, err := output(exec.CommandContext(t.Context(), tool, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", pkg+"="+version))
		if err != nil {
			return errors.Join(err, os.RemoveAll(prefix))
		}
		return nil
	}
	return errors.New("no MySQL found: install micromamba (or mamba or conda), or put MySQL 8's mysqld on PATH or in BINLOGD_TEST_MYSQLD")
}

// template returns an initialised data directory to copy, which is several
// times faster than initialising one for each server.
func (d mysqld) template(ctx context.Context, flags []string) (string, error) {
	// MySQL refuses a directory that was initialised with another value of this one.
	flags = slices.DeleteFunc(slices.Clone(flags), func(f string) bool { return !strings.HasPrefix(f, "--lower-case-table-names") })
	sum := sha256.Sum256([]byte(d.version + strings.Join(flags, " ")))
	return provide(fmt.Sprintf("mysql-data/%x", sum[:6]), func(dir string) error {
		if exists(dir) {
			return nil
		}
		draft := dir + ".new"
		if err := os.RemoveAll(draft); err != nil {
			return err
		}
		if _, err := output(d.initialize(ctx, draft, flags)); err != nil {
			return err
		}
		// Without auto.cnf each copy picks its own server UUID.
		if err := os.RemoveAll(filepath.Join(draft, "auto.cnf")); err != nil {
			return err
		}
		return os.Rename(draft, dir)
	})
}

func (d mysqld) base() string { return filepath.Dir(filepath.Dir(d.path)) }

func (d mysqld) initialize(ctx context.Context, dir string, flags []string) *exec.Cmd {
	args := append(d.commonFlags(dir), flags...)
	if d.mariaDB {
		return exec.CommandContext(ctx, filepath.Join(d.base(), "bin", "mariadb-install-db"), append(args,
			"--auth-root-authentication-method=normal", "--skip-test-db")...)
	}
	return exec.CommandContext(ctx, d.path, append(args, "--initialize-insecure", "--skip-log-bin")...)
}

// commonFlags are those that initialising and serving share.
func (d mysqld) commonFlags(dataDir string) []string {
	flags := []string{
		"--no-defaults", // must come first
		"--datadir=" + dataDir,
		"--skip-name-resolve",
		"--innodb-buffer-pool-size=64M",
		"--innodb-doublewrite=0",
		"--innodb-use-native-aio=0", // the kernel's AIO slots run out with many servers
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	if messages := filepath.Join(d.base(), "share", "mysql"); d.before8 && exists(messages) {
		flags = append(flags, "--lc-messages-dir="+messages) // conda-forge's build looks elsewhere
	}
	if d.mariaDB || d.before8 {
		return append(flags, "--innodb-log-file-size=16M", "--basedir="+d.base())
	}
	// Filling these buffers takes much of a server's start.
	for _, name := range []string{
		"digests", "error", "events-stages-history-long", "events-statements-history-long", "events-transactions-history-long",
		"events-waits-history-long",
	} {
		flags = append(flags, "--loose-performance-schema-"+name+"-size=0")
	}
	return append(flags, "--loose-innodb-redo-log-capacity=16M", "--innodb-log-buffer-size=4M")
}

// serveFlags make a server with a binlog in ROW format, which can join a replication group.
func (d mysqld) serveFlags(dir, addr string) []string {
	flags := append(d.commonFlags(filepath.Join(dir, "data")),
		"--bind-address=127.0.0.1",
		"--port="+port(addr),
		"--socket="+filepath.Join(dir, "mysql.sock"),
		"--pid-file="+filepath.Join(dir, "mysql.pid"),
		"--tmpdir="+dir,
		"--secure-file-priv="+dir,
		"--server-id="+port(addr),
		"--report-host=127.0.0.1",
		"--log-bin=binlog",
		"--relay-log=relay",
		"--binlog-format=ROW",
		"--default-time-zone=+00:00",
		"--max-connections=300",
		"--event-scheduler=OFF", // with a reader connected, its thread delays a shutdown by 8 s
	)
	// conda-forge's older builds look for their plugins in the wrong place.
	if plugins := filepath.Join(d.base(), "lib", "plugin"); !d.mariaDB && exists(plugins) {
		flags = append(flags, "--plugin-dir="+plugins)
	}
	if d.mariaDB || d.before8 {
		return append(flags, "--log-slave-updates") // later versions of MySQL do that by default
	}
	return append(flags, "--loose-mysqlx=OFF")
}
