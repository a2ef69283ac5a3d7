//go:build sandbox && linux

package sandbox

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

// bothWays runs a script through the forwarded port that the scope names, and then through the proxy.
// The script has the way's name in $way, and must print want.
func bothWays(t *testing.T, f *folder, script, want string) {
	t.Run("port", func(t *testing.T) { wantText(t, f.inside(t, "way=port\n"+script).succeeds(), want) })
	t.Run("proxy", func(t *testing.T) { throughProxy(t, f, "way=proxy\n"+script, want) })
}

// throughProxy first gives the script a proxy that refuses everything, to show that it takes no other way.
func throughProxy(t *testing.T, f *folder, script, want string) {
	broken := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	p := f.outside(t, fmt.Sprintf("export http_proxy=%s https_proxy=%[1]s NODE_USE_ENV_PROXY=1\n%s", broken.URL, script))
	if p.wait() == 0 || broken.connections.Load() == 0 {
		t.Fatalf("the script does not depend on a proxy:\n%s", p.output())
	}
	wantText(t, f.inside(t, noBypass+script).succeeds(), want)
}

func TestGitClonesCommitsAndPushes(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		root := t.TempDir()
		git := func(args ...string) string {
			cmd := exec.Command("git", args...)
			cmd.Dir, cmd.Env = root, f.env
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("git %s: %v\n%s", args, err, output)
			}
			return string(output)
		}
		git("init", "--bare", "-b", "main", "origin.git")
		origin := serve(t, gitHandler(t, root, "sesame"))
		f.allow(t, origin.pattern())

		pusher := "http://alice:sesame@" + origin.address + "/origin.git"
		f.inside(t, "echo more >>file1.txt; git commit -qam 'Edit in the workspace'; git push "+pusher+" main").succeeds()
		bothWays(t, f, fmt.Sprintf(`git clone %s/origin.git $way; cd $way
			echo $way >$way.txt; git add .; git commit -m "Add $way"
			if git push; then echo "pushed without a password"; exit 1; fi
			git push %s; cat file1.txt`, origin.URL, pusher), "more")

		wantText(t, git("-C", "origin.git", "log", "--format=%an: %s"), "Alice: Add proxy\nAlice: Add port\nAlice: Edit in the workspace\n")
		if strings.Contains(f.cainctl(t, "journal", "list", "--all", "--json"), "sesame") {
			t.Error("the journal has the password")
		}
		f.verify(t)
	})
}

func TestGoBuildsWithADownloadedModule(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		modules := serve(t, serveModule)
		f.allow(t, modules.pattern(), "net:localhost:"+modules.port()+"/**", "read:"+goroot+"/**")
		// Go uses no proxy for a loopback address, or for localhost in lower case.
		bothWays(t, f, fmt.Sprintf(`case $way in port) host=127.0.0.1;; proxy) host=LOCALHOST;; esac
			export GOPROXY=http://$host:%s GOSUMDB=off GOTOOLCHAIN=local GOFLAGS='-mod=mod -modcacherw'
			mkdir -p $way; cd $way
			printf 'module app\ngo 1.24\nrequire example.com/%%s v1.0.0\n' $way >go.mod
			printf 'package main\nimport text "example.com/%%s"\nfunc main() { println(text.Greeting) }\n' $way >main.go
			go build -gcflags='all=-l -dwarf=false'; ./app 2>&1`, modules.port()), greeting)
		f.verify(t)
	})
}

func TestHTTPClientsReachServersInScope(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		plain, secure := serve(t, nil), listen(t, "tcp", "127.0.0.1:0", nil)
		secure.StartTLS()
		ca := filepath.Join(f.dir, "ca.crt")
		f.write(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		f.allow(t, plain.pattern(), secure.pattern())

		for scheme, url := range map[string]string{"http": plain.URL, "https": secure.URL} {
			t.Run("curl/"+scheme, func(t *testing.T) { bothWays(t, f, "curl -fsS --cacert "+ca+" "+url, greeting) })
			t.Run("urllib/"+scheme, func(t *testing.T) {
				need(t, "python3")
				bothWays(t, f, fmt.Sprintf(`SSL_CERT_FILE=%s python3 -c 'import urllib.request as r; print(r.urlopen("%s").read())'`, ca, url), greeting)
			})
			t.Run("fetch/"+scheme, func(t *testing.T) {
				need(t, "node")
				script := fmt.Sprintf(`NODE_EXTRA_CA_CERTS=%s node -e 'fetch("%s").then(r => r.ok ? r.text() : process.exit(1)).then(console.log)'`, ca, url)
				t.Run("port", func(t *testing.T) { wantText(t, f.inside(t, script).succeeds(), greeting) })
				t.Run("proxy", func(t *testing.T) {
					if f.outside(t, "node --use-env-proxy -e 0").wait() != 0 {
						t.Skip("this Node's fetch cannot use a proxy")
					}
					throughProxy(t, f, script, greeting)
				})
			})
		}
		for _, s := range []*server{plain, secure} {
			if f.decisions(t, api.Allow, `"net:`+s.address) == 0 {
				t.Errorf("the journal has no decision on %s", s.address)
			}
		}
		f.verify(t)
	})
}
