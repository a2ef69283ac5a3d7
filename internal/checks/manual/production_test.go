//go:build manual

package manual

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A company follows the production guide or the README. Its shop, model provider and chat are mocks.
type company struct {
	*shell
	// addresses turns the guide's into this test's.
	addresses *strings.Replacer
	// commands and printed are those of the guide so far.
	commands []string
	printed  string
	// largeTicket is a credential that can refund $2,000.
	largeTicket string

	refunds, tokens atomic.Int64
	mu              sync.Mutex
	notices         string
}

var (
	fileName      = regexp.MustCompile(`\A# (\S+)\n`)
	listensAt     = regexp.MustCompile(`--listen (\S+)`)
	remoteAddress = regexp.MustCompile(`https://[\w.]+`)
)

// approvalsURL is only signed and printed. Nothing connects to it.
const approvalsURL = "https://approvals.example.com"

func TestProductionGuide(t *testing.T) {
	// The daily limits start again at midnight and at noon.
	if left := time.Until(time.Now().Truncate(12 * time.Hour).Add(12 * time.Hour)); left < 2*time.Minute {
		time.Sleep(left)
	}
	c := newCompany(newShell(t), "7400", "7401", "7402", "7403", "7404", "7405", "7420", "7490", "9001")
	c.must(install)
	c.must("export CAIN_ERASURE_DELAY=1s") // an erasure waits that long
	c.must("cd ~ && echo " + providerKey + " > openai.key")
	promises := map[string]func(){
		"The cluster": c.nodesStart, "Keys": c.keysAreApart, "Managers": c.managersEnrol, "Refunds": c.refundsAreGoverned,
		"A nightly job": c.theNightIsCapped, "Pull requests": c.aPullRequestIsConfined, "Reports and records": c.recordsAreComplete,
		"A lost passkey": c.theNewPasskeyAnswers, "A principal leaves": c.theSuccessorsMissionsWork,
	}
	for _, section := range strings.Split(c.addresses.Replace(read(t, root+"docs/guides/production.md")), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		began := time.Now()
		c.follow(section)
		if promises[title] == nil {
			t.Fatalf("nothing checks the section %q", title)
		}
		promises[title]()
		delete(promises, title)
		t.Logf("%s: %s", title, time.Since(began).Round(time.Millisecond))
	}
	for title := range promises {
		t.Errorf("the guide has no section %q", title)
	}
}

// newCompany starts the mocks, and reserves a free port in place of each one that a page names.
func newCompany(s *shell, ports ...string) *company {
	t, c := s.t, &company{shell: s}
	mocks := http.NewServeMux()
	mocks.HandleFunc("/mcp", c.serveShop)
	mocks.HandleFunc("/v1/chat/completions", c.serveModel)
	mocks.HandleFunc("/hook", func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices += string(body)
	})
	server := httptest.NewServer(mocks)
	t.Cleanup(server.Close)

	pairs := []string{"https://shop.example.com", server.URL, "https://api.openai.com", server.URL, "https://chat.example.com", server.URL}
	first := testcluster.ReservePorts(t, len(ports))
	for i, port := range ports {
		pairs = append(pairs, "127.0.0.1:"+port, fmt.Sprint("127.0.0.1:", first+i))
	}
	c.addresses = strings.NewReplacer(pairs...)
	return c
}

// follow saves a section's files and runs its commands.
func (c *company) follow(section string) {
	for _, match := range block.FindAllStringSubmatch(section, -1) {
		language, text := match[1], match[2]
		for _, address := range remoteAddress.FindAllString(text, -1) {
			if address != approvalsURL {
				c.t.Fatalf("%s has no mock", address)
			}
		}
		if language == "yaml" {
			check(c.t, os.WriteFile(filepath.Join(c.home, fileName.FindStringSubmatch(text)[1]), []byte(text), 0o600))
			continue
		}
		for _, command := range statements(c.t, text) {
			// A loop or an export would hide the status of a command inside it.
			output := c.must("trap 'echo @@failed' ERR\n" + command + "\ntrap - ERR")
			if strings.Contains(output, "@@failed") {
				c.t.Fatalf("%s failed:\n%s", command, output)
			}
			c.commands, c.printed = append(c.commands, command), c.printed+output
			if address := listensAt.FindStringSubmatch(command); address != nil {
				c.awaitOK("http://" + address[1] + "/healthz")
			}
		}
	}
}

func (c *company) eventually(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain for %s:\n%s", what, c.must("tail -n 3 ~/*.log"))
		}
	}
}

func (c *company) awaitOK(url string) {
	c.eventually(url, func() bool {
		response, err := http.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func (c *company) expect(text string, wanted ...string) {
	c.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			c.t.Fatalf("%q is missing from:\n%s", want, text)
		}
	}
}

func (c *company) refused(command, code string) {
	c.t.Helper()
	output, succeeded := c.run(command, nil)
	if succeeded {
		c.t.Fatalf("%s succeeded:\n%s", command, output)
	}
	c.expect(output, code)
}

// variable passes the value through a file, since programs in the background also write to the terminal.
func (c *company) variable(name string) string {
	c.must(`printf %s "$` + name + `" > ~/variable`)
	return read(c.t, filepath.Join(c.home, "variable"))
}

// reissue runs the guide's command that puts a credential in a variable again, with some words replaced, and returns the new value.
func (c *company) reissue(name string, oldNew ...string) string {
	c.t.Helper()
	for _, command := range c.commands {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(command, "export "), name+"=$("); ok && strings.Contains(value, "delegation create") {
			c.must("reissued=$(" + strings.NewReplacer(oldNew...).Replace(value))
			return c.variable("reissued")
		}
	}
	c.t.Fatalf("the guide does not set %s", name)
	return ""
}

// post sends JSON to one of the guide's addresses.
func (c *company) post(url, credential, body string) string {
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.addresses.Replace(url), strings.NewReader(body))
	check(c.t, err)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Authorization": {"Bearer " + credential}}
	response, err := http.DefaultClient.Do(req)
	check(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(c.t, err)
	return response.Status + " " + string(answer)
}

func (c *company) client(name string) *client.Client {
	profile, err := client.LoadProfile(filepath.Join(c.home, name))
	check(c.t, err)
	signer, err := profile.Signer(name, nil)
	check(c.t, err)
	config := profile.Config(signer)
	config.StateFile = ""
	connection, err := client.New(config)
	check(c.t, err)
	c.t.Cleanup(connection.Close)
	return connection
}

func (c *company) serveShop(w http.ResponseWriter, req *http.Request) {
	var call struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(req.Body).Decode(&call) == nil && call.Method == "tools/call" {
		c.refunds.Add(1)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"paid"}]}}`, call.ID)
}

const providerKey = "sk-..."

// serveModel uses all the output that a call allows.
func (c *company) serveModel(w http.ResponseWriter, req *http.Request) {
	var call struct {
		Limit int64 `json:"max_completion_tokens"`
	}
	if json.NewDecoder(req.Body).Decode(&call) != nil || req.Header.Get("Authorization") != "Bearer "+providerKey {
		http.Error(w, "{}", http.StatusUnauthorized)
		return
	}
	c.tokens.Add(call.Limit)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":%d}}`, call.Limit)
}
