#!/usr/bin/env bash
# Prints the licence notices of all that is linked into the programs for GOOS and GOARCH.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C CGO_ENABLED=0
go=${GO:-go}

# Each line is a component, its root and one of its linked packages' folders.
packages=$("$go" list -deps -f "
{{- if .Standard}}Go $("$go" env GOVERSION)|$("$go" env GOROOT)|{{.Dir}}
{{- else if not .Module.Main}}{{with .Module}}{{.Path}}@{{.Version}}|{{.Dir}}{{end}}|{{.Dir}}{{end}}" ./cmd/... | sort)

# named prints the files in the folder $1 that the pattern $2 matches, except Go source.
named() {
	local file
	shopt -s nocasematch
	for file in "$1"/*; do
		if [[ -f $file && $file != *.go && ${file##*/} =~ $2 ]]; then echo "$file"; fi
	done
}

# notices prints the notice files of the component $1. A package may carry its own, so
# every folder from the package up to the root counts.
notices() {
	local component root dir
	while IFS='|' read -r component root dir; do
		[[ $component == "$1" ]] || continue
		while [[ $dir == "$root"* ]]; do
			echo "$dir"
			dir=${dir%/*}
		done
	done <<<"$packages" | sort -u | while read -r dir; do
		named "$dir" '^(licen[cs]e|copying|copyright|notice|patents)'
	done
}

echo "cainctl and cainnode include the software below, each under its own terms."
cut -d'|' -f1,2 <<<"$packages" | uniq | while IFS='|' read -r component root; do
	if [[ -z $(named "$root" '^(licen[cs]e|copying)') ]]; then
		echo "notices: $component has no licence file, so it cannot be shipped" >&2
		exit 1
	fi
	printf '\n======== %s\n' "$component"
	notices "$component" | while read -r file; do
		printf '\n---- %s\n\n' "${file#"$root"/}"
		if grep -qi 'Mozilla Public License' "$file"; then
			printf 'The source, unchanged, is the Go module %s. To get it:\n  go mod download -json %s\n\n' "$component" "$component"
		fi
		cat "$file"
	done
done
