#!/usr/bin/env bash
# Checks that both programs work outside the checkout, from this platform's archive and from go install:
# they must run the demo and the README's three examples.
set -euo pipefail
cd "$(dirname "$0")/.."
go=${GO:-go}
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

fail() {
	echo "test-dist: $*" >&2
	exit 1
}

# check runs the programs in the folder $1, whose version must match the pattern $2.
check() (
	cd "$(mktemp -d "$tmp/work.XXXXXX")"
	ctl=$("$1/cainctl" --version) node=$("$1/cainnode" --version)
	[[ $ctl =~ ^cainctl\ version\ $2$ ]] || fail "unexpected: $ctl"
	[[ ${ctl#cainctl} == "${node#cainnode}" ]] || fail "the versions differ: $ctl, $node"
	env -i HOME="$PWD" TMPDIR="$PWD" PATH=/usr/bin:/bin "$1/cainctl" demo </dev/null >demo.log 2>&1 ||
		fail "the demo failed: $(cat demo.log)"
	grep -q PROHIBITED_OUTCOME demo.log || fail "the demo refused nothing: $(cat demo.log)"
	echo "ok: ${1##*/}: $ctl"
)

version=v0.0.0-test
deploy/dist.sh "$tmp" $version "$("$go" env GOHOSTOS)/$("$go" env GOHOSTARCH)"
(cd "$tmp" && shasum -a 256 -c cain_${version}_checksums.txt && tar -xzf cain_*.tar.gz)
unpacked=$(echo "$tmp"/cain_*/)
unpacked=${unpacked%/}
for file in README.md SECURITY.md docs/guides/cluster.md docs/images/console.png examples/coding.yaml deploy/cainnode.service; do
	[[ -s $unpacked/$file ]] || fail "the archive lacks $file"
done

# The binaries' own record of their modules is independent of how the notices are gathered.
notices=$unpacked/THIRD_PARTY_NOTICES.txt
modules=$("$go" version -m "$unpacked"/cain{ctl,node} | awk '$1 == "dep" {print $2 "@" $3}')
[[ -n $modules ]] || fail "the binaries name no module"
while read -r component; do
	grep -qFx "======== $component" "$notices" || fail "no notice for $component"
done <<<"$modules"$'\n'"Go $("$go" env GOVERSION)"
grep -qF 'go mod download -json github.com/hashicorp/raft@' "$notices" || fail "the notices do not say where the MPL-2.0 source is"
check "$unpacked" $version

GOBIN=$tmp/installed "$go" install ./cmd/...
check "$tmp/installed" '.+'

"$go" test -tags manual -count=1 ./internal/checks/manual -run Installed -installed "$unpacked:$tmp/installed"
