package assess

import (
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/argv"
)

func TestWrappedProgramsAreCalls(t *testing.T) {
	check := func(line, program string, elsewhere bool) {
		t.Helper()
		calls, complete := callsOf(withPaths(line, testPaths))
		if !complete || !slices.Contains(assessLine(line).Programs, program) || !slices.ContainsFunc(calls, func(c argv.Call) bool {
			return c.Program == program && strings.Join(c.Args, " ") == "destroy -f" && c.Elsewhere == elsewhere
		}) {
			t.Errorf("%s: complete %v, %#v", line, complete, calls)
		}
	}
	for _, wrapper := range []string{
		"rtk", "uv run", "uv tool run", "poetry run", "pipenv run", "conda run -n a", "pdm run", "hatch run", "pixi run", "mise exec a@1 --",
		"direnv exec .", "bundle exec", "pnpm exec", "yarn exec", "npm exec --", "pnpm --filter a exec", "bunx", "nix develop -c", "op run --env-file=a --",
		"dotenv -e a --", "dotenv run", "doppler run --", "aws-vault exec prod --", "npx cross-env A=1", "tmux new -d", "git bisect run", "git submodule foreach",
	} {
		check(wrapper+" pulumi destroy -f", "pulumi", false)
		check(wrapper+" frobnicate destroy -f", "frobnicate", false)
	}
	for _, wrapper := range []string{
		"docker exec -it a", "podman container exec a", "docker compose -f a exec -T b", "docker-compose run --rm b", "docker run --novel 1 img",
		"kubectl exec -n a b -c d --", "kubectl run a --image b --", "ssh box", "lxc exec a --", "heroku run",
	} {
		check(wrapper+" pulumi destroy -f", "pulumi", true)
	}
	for _, wrapper := range []string{
		"yarn", "pnpm run", "yarn workspace a", "corepack pnpm exec", "novel", "novel --tries 3", "novel a b --", "novel a run", "novel exec test",
		"novel exec aws --", "./with-env.sh", "npx novel",
	} {
		check(wrapper+" pulumi destroy -f", "pulumi", false)
	}
	for spec, program := range map[string]string{
		"prisma@5.1": "prisma", "@scope/novel@next": "novel", "@railway/cli": "railway", "netlify-cli@latest": "netlify", "aws-cdk": "cdk", "alembic==1.2": "alembic",
	} {
		check("npx "+spec+" destroy -f", program, false)
	}
}

func TestTextIsNoCommand(t *testing.T) {
	for _, line := range []string{
		"echo run pulumi up", "grep -- pulumi up", "git commit -m pulumi", "novel install pulumi", "novel echo exec pulumi up", "npm test -- pulumi up", "npm install pulumi a",
	} {
		if programs := assessLine(line).Programs; slices.Contains(programs, "pulumi") {
			t.Errorf("%s: %v", line, programs)
		}
	}
}

func TestOnlyPathsAreReadTargets(t *testing.T) {
	for line, want := range map[string]bool{
		"echo .env --a=.env": false, "git commit -m .env": false, "grep .env a": false, "du --exclude .env a": false, "novel --exclude=.env": false,
		"find . -name .env | head": false, "find . -name .env -exec head {} +": true, "find . -name .env | xargs head": true, "head $(find . -name .env)": true,
		`awk 'BEGIN { ARGV[ARGC++] = ".env" } 1'`: true, `awk -v f=.env 'BEGIN { getline a < f }'`: true,
	} {
		if got := slices.Contains(assessLine(line).Targets, forecast.Target{Pattern: "file:/app/.env", Access: forecast.AccessRead}); got != want {
			t.Errorf("%s: reads .env: %v", line, got)
		}
	}
}
