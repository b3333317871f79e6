#!/usr/bin/env bash
# Builds the release archives and their checksums in dist/.
# VERSION defaults to what git describes; PLATFORMS is a list of os/arch.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)} || {
	echo "git cannot name this version; give one: make dist VERSION=v1.2.3" >&2
	exit 2
}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "VERSION becomes part of file names, so it takes only letters, digits and . + _ -" >&2
	exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/out" "$work/common/completions"

export CGO_ENABLED=0
export COPYFILE_DISABLE=1 # or the tar of macOS adds ._ files
go build -trimpath -o "$work/binlogd" ./cmd/binlogd
"$work/binlogd" completion bash >"$work/common/completions/binlogd.bash"
"$work/binlogd" completion zsh >"$work/common/completions/_binlogd"
"$work/binlogd" completion fish >"$work/common/completions/binlogd.fish"
# The manual links to all of these. What the tests build or install in them stays out.
tar -cf - --exclude=node_modules --exclude=target --exclude=.venv --exclude=__pycache__ \
	README.md CHANGELOG.md CONTRIBUTING.md api configs docker docs examples peers |
	tar -C "$work/common" -xf -

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	name=binlogd_${version}_${platform/\//_}
	cp -R "$work/common" "$work/$name"
	GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$work/$name/binlogd" ./cmd/binlogd
	tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$work/out/$name.tar.gz" "$name"
	echo "dist/$name.tar.gz"
done

(cd "$work/out" && shasum -a 256 binlogd_* >SHA256SUMS)
rm -rf dist
mv "$work/out" dist
