package assess

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
)

func commandMatches(line string, selectors ...string) *forecast.CommandMatches {
	return Assess(Request{Class: "exec", Resource: "file:/app", Input: &line, Paths: forecast.Paths{Home: "/home/ada"},
		Commands: &forecast.CommandRules{MissionDigest: "v1", Selectors: selectors}}).Commands
}

func TestCommandRules(t *testing.T) {
	force := [3][]string{
		matched: {"git push --force", "git push origin main -f", "git push -fu origin x", "git push -uf", "git push --force=true", "git push --forc",
			"git push origin +main", "cd a && sudo git -C b push --force", "env A=1 timeout 5 /usr/bin/git push -f", "sh -c 'git push -f'", "git-push -f", "mytool git push -f",
			"F=-f; git push $F", "ssh host git push -f", "ls $(git push -f)", "$X; git push -f", "git --no-pager push -f", "find . -exec git push -f \\;"},
		possible: {`git push origin "$BRANCH"`, "git push $(cat flags)", "mytool in prod git push -f", "cat flags | xargs git push"},
		unmatched: {"git push", "git push --force-with-lease", "git push --follow-tags", "git stash push -f", "echo git push --force", "git push; rm -f a",
			`git commit -m "$MESSAGE"`, "git checkout -f push", "git fetch --force", "git push -ofast", "git add *"},
	}
	for rule, lines := range map[string][3][]string{
		"git push --force": force,
		"git -f push":      force,
		"rm -rf": {matched: {"rm -fr a", "rm -R -f a", "rm --recursive --force a", "rm --rec -f a"}, possible: {"rm -r $X"},
			unmatched: {"rm -r a", "rm -f *.o", "rm -f ./*"}},
		"rm -r ~":                {matched: {"rm -r ~", "rm -rf $HOME/"}, unmatched: {"rm -r ~/a"}},
		"rm prod.db":             {matched: {"rm ./prod.db"}, possible: {"rm *.db"}, unmatched: {"rm *.o"}},
		"git branch -D":          {matched: {"git branch -D x", "git branch --delete --force x", "git branch -df x"}, unmatched: {"git branch -d x"}},
		"git commit --amend":     {matched: {"git commit --amen"}, unmatched: {"git commit -am x", "git commit --all"}},
		"git commit --no-verify": {matched: {"git commit -nm x"}, unmatched: {"git commit -mn"}},
		"kubectl delete --namespace=prod": {matched: {"kubectl -n prod delete pod a", "kubectl delete pod a -nprod"},
			unmatched: {"kubectl delete pod a -n dev", `kubectl get pods -n "$NS"`}},
		"kubectl delete --force":        {unmatched: {"kubectl delete -f a.yaml"}},
		"terraform apply -auto-approve": {matched: {"terraform apply --auto-approve", "tofu apply -auto-approve=true"}, unmatched: {"terraform apply"}},
		"docker rm":                     {matched: {"docker container rm a"}, unmatched: {"docker ps", "docker run --rm a"}},
		"npm install --global":          {matched: {"npm i -g a"}, unmatched: {"npm i a"}},
		"find -delete":                  {matched: {"find . -delete"}, unmatched: {"find . -depth -executable"}},
		"git push origin main": {matched: {"git push origin +main", "git push origin HEAD:main", "git push origin topic:refs/heads/main"},
			unmatched: {"git push origin topic", "git push origin maintenance"}},
		"git push -f":            {matched: {"git push --mirror"}},
		"docker compose down -v": {matched: {"docker compose -f a.yml down --volumes", "docker-compose down -v"}, unmatched: {"docker-compose down"}},
		"deploy.sh prod": {matched: {"./deploy.sh prod"}, possible: {"bash deploy.sh prod", "sh -e scripts/deploy.sh prod", ". ./deploy.sh prod"},
			unmatched: {"bash deploy.sh test", "cat deploy.sh prod", "git add deploy.sh prod"}},
		"manage.py flush": {possible: {"python3 manage.py flush", "uv run python manage.py flush"}, unmatched: {"python3 manage.py test"}},
		"tar -x":          {matched: {"tar xf a.tar"}, unmatched: {"tar cf a.tar b"}},
		"acme wipe --yes": {matched: {"acme -y wipe", "./bin/acme wipe --yes"}, unmatched: {"acme wipe", "acme list -y"}},
	} {
		for want, list := range lines {
			for _, line := range list {
				found := commandMatches(line, "command:"+rule)
				if got := int(matched)*len(found.Matched) + int(possible)*len(found.Possible); got != want || found.MissionDigest != "v1" {
					t.Errorf("%q against %q: got %+v, want certainty %d", line, rule, found, want)
				}
			}
		}
	}
}

func TestPastTheWorkLimitACommandRuleMightMatch(t *testing.T) {
	var rules []string
	for i := range 1000 {
		rules = append(rules, fmt.Sprintf("command:rm x%03d", i))
	}
	found := commandMatches("rm x000;"+strings.Repeat("rm a;", 500)+"rm x999", append(rules, "command:touch a")...)
	if len(found.Matched) != 1 || len(found.Possible) != 999 {
		t.Errorf("%d rules matched and %d might", len(found.Matched), len(found.Possible))
	}
}
