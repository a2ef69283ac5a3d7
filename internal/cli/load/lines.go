package load

import (
	"strconv"
	"strings"
)

// workDir is where the lines claim to run. Nothing is run.
const workDir = "file:/srv/bench"

// lines are a coding agent's everyday commands. Each # becomes the call's
// number, so that no two actions are equal.
var lines = []string{
	`git status --short -- pkg/m#`,
	`go test ./pkg/m#/... -run TestParse -count=1`,
	`rg -n 'TODO|FIXME' src/m# | head -50`,
	`cat docs/notes-#.md`,
	`sed -i 's/timeout = 30/timeout = #/' config/app.toml`,
	`git diff HEAD~1 -- src/handler_#.go`,
	`mkdir -p build/out# && cp assets/logo.svg build/out#/`,
	`ls -la src/m# | wc -l`,
	`git add src/m#.go && git commit -m "Fix the retry in worker #"`,
	`find . -name '*_#.log' -mtime +7 | sort`,
	`curl -fsS https://api.example.com/v1/builds/# -o tmp/build-#.json`,
	`grep -rn "func New" internal/p# --include='*.go'`,
	`make test PKG=./pkg/m#`,
	`rm -f tmp/cache-#.bin`,
	`cd web && npm run build -- --chunk=#`,
	`tail -n 200 logs/run-#.log | grep -c ERROR`,
	`python3 -m pytest tests/test_case_#.py -q`,
	`echo "step # done" >> logs/progress.txt`,
	`tar -czf dist/release-#.tar.gz build`,
	`git log --oneline -n 20 --grep='ticket #'`,
}

func line(n int64) string {
	return strings.ReplaceAll(lines[n%int64(len(lines))], "#", strconv.FormatInt(n, 10))
}
