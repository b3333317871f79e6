#!/usr/bin/env bash
# Runs the tests that depend on the database server against each one named, as SERVER[:SETUP[:short]].
# SERVER is a version of MySQL on conda-forge, or "mariadb". SETUP is a value of BINLOGD_TEST_SETUP.
# "short" runs only what differs between versions that are otherwise alike.
set -euo pipefail
cd "$(dirname "$0")/.."

values=(./internal/mysql/row ./internal/mysql/charset ./internal/mysql/source ./test/values)
takeovers='^(TestDeployAndImmediateRollback|TestLeaderKilledInsideALargeTransaction|TestFrozenLeader.*|TestSourceFailover'
takeovers+='|TestRestore.*|TestUnrelatedServer.*|TestFailoverRecognises.*|TestAddressThatMoves.*|TestRetiredDomain.*|TestReplicaThat.*'
takeovers+='|TestAdvice.*|TestFiveEnvironments.*|TestUnlistedEnvironments.*|TestUnfitSource.*|TestLatest.*|TestDevOnAServerAsInstalled)$'
by_version='^(TestXA|TestCompressed.*|TestCascades.*|TestOnlyWhatCommits.*|TestRandomRowsRead.*|TestDevOnAServerAsInstalled)$'

run_tests() {
	local length=$1 status=0
	if [[ $length == short ]]; then
		go test -count=1 -parallel 4 "${values[@]}" || status=1
		go test -count=1 -parallel 4 -run "$by_version" ./test/transactions ./test/snapshots ./test/copies ./test || status=1
	else
		go test -count=1 -parallel 4 "${values[@]}" ./test/transactions ./test/snapshots ./test/filepos ./test/definitions ./test/copies || status=1
		go test -count=1 -parallel 4 -run "$takeovers" ./test || status=1
	fi
	return $status
}

# Unpacks Debian's server, with the libraries that this machine lacks. That needs no root, and starts no service.
unpack_mariadb() {
	local prefix=$1 wanted=(mariadb-server-core mariadb-client-core) missing
	if ! missing=$(apt-get install --simulate --no-install-recommends "${wanted[@]}" | awk '$1 == "Inst" {print $2}'); then
		echo "no MariaDB found: put mariadbd on PATH, or on Debian run apt-get update" >&2
		exit 1
	fi
	rm -rf "$prefix.new"
	mkdir -p "$prefix.new"
	(
		cd "$prefix.new"
		printf '%s\n' "${wanted[@]}" "$missing" | sort -u | xargs apt-get download
		for deb in ./*.deb; do
			dpkg -x "$deb" .
			rm "$deb"
		done
	)
	mv "$prefix.new" "$prefix"
}

use_mariadb() {
	local prefix=$PWD/.tools/mariadb dir
	if [[ ! -d $prefix ]] && BINLOGD_TEST_MYSQLD=$(PATH=$PATH:/usr/sbin command -v mariadbd); then
		return
	fi
	[[ -d $prefix ]] || unpack_mariadb "$prefix"
	BINLOGD_TEST_MYSQLD=$prefix/usr/sbin/mariadbd
	for dir in "$prefix"/{,usr/}lib/*-linux-*; do
		[[ ! -d $dir ]] || export LD_LIBRARY_PATH=$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
	done
}

failed=()
for server in "$@"; do
	echo "== $server"
	set +e
	(
		set -e
		IFS=: read -r BINLOGD_TEST_MYSQLD BINLOGD_TEST_SETUP length <<<"$server"
		export BINLOGD_TEST_MYSQLD BINLOGD_TEST_SETUP
		[[ $BINLOGD_TEST_MYSQLD != mariadb ]] || use_mariadb
		run_tests "$length"
	)
	[[ $? == 0 ]] || failed+=("$server")
	set -e
done
if ((${#failed[@]})); then
	echo "failed on: ${failed[*]}" >&2
	exit 1
fi
