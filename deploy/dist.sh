#!/usr/bin/env bash
# dist.sh FOLDER VERSION OS/ARCH...
# Writes an archive for each platform into FOLDER, and a file of their checksums. It needs GNU tar.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:?name the folder} version=${2:?name the version}
: "${3:?name a platform, such as linux/amd64}"
shift 2
if [[ ! $version =~ ^[A-Za-z0-9._+-]+$ ]]; then
	echo "dist: VERSION goes into file names: use letters, digits and . _ + -" >&2
	exit 2
fi

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
umask 022
archives=()
for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=cain_${version}_${GOOS}_$GOARCH
	dir=$staging/$name
	make --no-print-directory build BIN="$dir" VERSION="$version"
	deploy/notices.sh >"$dir/THIRD_PARTY_NOTICES.txt"
	cp -R README.md SECURITY.md CONTRIBUTING.md docs examples "$dir"
	rm "$dir"/examples/*.go
	mkdir "$dir/deploy"
	cp deploy/cainnode.service deploy/alerts.yml "$dir/deploy"
	tar -C "$staging" --sort=name --owner=0 --group=0 --numeric-owner -czf "$dir.tar.gz" "$name"
	archives+=("$name.tar.gz")
done
(cd "$staging" && shasum -a 256 "${archives[@]}" >"cain_${version}_checksums.txt")
mkdir -p "$out"
mv "$staging"/*.tar.gz "$staging"/*.txt "$out"
echo "wrote ${archives[*]} and their checksums to $out"
