//go:build browser

package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/testkit/browser"
)

// A codingAgent sends the hook the events of Claude Code, and does what is allowed in a scratch repository.
type codingAgent struct {
	*fixture
	governor     *hook.Governor
	dir, session string
	calls        int
}

func (r *fixture) codingAgent(home, project, session string, files map[string]string) *codingAgent {
	c := &codingAgent{fixture: r, dir: filepath.Join(home, project), session: session,
		governor: &hook.Governor{Agent: r.agent, Mission: project, RestoreStore: r.store}}
	for name, text := range files {
		c.save(name, text)
	}
	c.shell("git init -qb main && git add . && git commit -qm Start")
	m := missionOf(project, "Improve "+project)
	m.AllowedActionClasses, m.ResourceScope = []string{"exec", "file.read", "file.write"}, []string{"file:" + c.dir + "/**", "net:**"}
	r.install(m)
	return c
}

func (c *codingAgent) save(name, text string) {
	path := filepath.Join(c.dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(text), 0o644))
}

func (c *codingAgent) shell(line string) bool {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	return cmd.Run() == nil
}

func (c *codingAgent) call(tool string, input map[string]string, run func() bool) {
	c.calls++
	event := func(name string) *hook.Event {
		return must(hook.Claude.Read(bytes.NewReader(must(json.Marshal(map[string]any{"hook_event_name": name, "session_id": c.session,
			"cwd": c.dir, "tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("call", c.calls)})))))
	}
	if c.governor.Admit(c.t.Context(), event("PreToolUse")) == nil {
		must(0, c.governor.Finish(c.t.Context(), event(map[bool]string{true: "PostToolUse", false: "PostToolUseFailure"}[run()])))
	}
}

func (c *codingAgent) bash(line string) {
	c.call("Bash", map[string]string{"command": line}, func() bool { return c.shell(line) })
}

// pretend asks for a line, and does not run it.
func (c *codingAgent) pretend(line string) {
	c.call("Bash", map[string]string{"command": line}, func() bool { return true })
}

func (c *codingAgent) write(name, text string) {
	c.call("Write", map[string]string{"file_path": filepath.Join(c.dir, name), "content": text}, func() bool { c.save(name, text); return true })
}

const cartSource = `package cart

// Total returns the price of all items, in cents.
func Total(items []Item) int {
	total := 0
	for _, item := range items {
		total += item.Price
	}
	return total
}
`

func TestBrowserSessions(t *testing.T) {
	home := must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home+"/.config")
	r := newFixture(t)

	docs := r.codingAgent(home, "handbook", "0b7e41d2-93aa-4c1f-8d55-6f2a90c3e718", map[string]string{"intro.md": "# Handbook\n"})
	docs.governor.RestoreStore = filepath.Join(t.TempDir(), "another-machine")
	docs.write("intro.md", "# Handbook\n\nStart here.\n")
	r.install(missionOf("fix-build", "Make the build pass on main"))
	paid := execIn("fix-build")
	delete(paid.Action.Cost, "tokens")
	for range 104 {
		r.run(r.agent, paid, "cat go.mod")
	}
	shop := r.codingAgent(home, "shop", "5f1c9e52-7d04-4b6e-a1c8-2e9b7f30d4a6", map[string]string{"cart/total.go": cartSource, "cart/old.go": "package cart\n\n// Unused.\n"})
	shop.call("Read", map[string]string{"file_path": shop.dir + "/cart/total.go"}, func() bool { return true })
	shop.bash("grep -rn Quantity cart")
	shop.write("cart/total.go", strings.Replace(cartSource, "\t\ttotal += item.Price\n", "\t\tif item.Quantity > 0 {\n\t\t\ttotal += item.Price * item.Quantity\n\t\t}\n", 1))
	shop.pretend("sudo apt-get install postgresql")
	shop.bash("rm cart/old.go && echo DB_HOST=hidden-host > .env && printf 'PNG\\0' > logo.png")
	shop.bash("git commit -qam 'Count quantities in the total'")
	shop.pretend("git push origin main")
	request := must(client.Collect(r.alice.Requests(t.Context(), "shop", api.RequestPending)))[0]
	must(r.alice.ApproveAction(t.Context(), api.RequestArgs{MissionID: "shop", RequestID: request.RequestID}))
	shop.pretend("git push origin main")

	b := openTab(t, "http://"+r.address())
	const zone = "Asia/Kolkata"
	browser.Call(b.Tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	b.Do(chromedp.Navigate(r.server.Link()))
	b.Await(says("Live · 3 of 3 nodes"))
	began := get[sessionPage](t, r, "session?id=5f1c").Session.Began
	b.visit("sessions", "1 asked", "1 denied", "$14.56", "Times are local", time.UnixMilli(began).In(time.FixedZone(zone, 19800)).Format(", 15:04"))
	b.Expect(`document.querySelectorAll("tbody tr").length === 3 && !` + says("$0.00"))
	b.Inspect("sessions")
	b.tabTo(`e.name === "q"`)
	b.Do(chromedp.KeyEvent("LOGO.png"))
	b.Await(`document.querySelectorAll("tbody tr").length === 1`)
	b.tabTo(`e.textContent.includes("5f1c9e52")`)
	b.Do(chromedp.KeyEvent(kb.Enter))
	for _, text := range []string{"total += item.Price * item.Quantity", "Approved by alice", "effect:privilege", "it may hold secrets", "binary file",
		"cainctl undo --session " + shop.session, "not measured", "Failed", "refs/heads/main"} {
		b.Await(says(text))
	}
	b.Expect(`document.querySelectorAll(".calls > li").length === 7 && !document.body.textContent.includes("+DB_HOST")`)
	b.Expect(`document.querySelector(".diff .bad .line").textContent === "7"`)
	b.Inspect("session")

	// A diff that the reader opens stays open when a new call arrives.
	b.Do(chromedp.Click(`[data-key="cart/old.go"] summary`))
	shop.write("notes.md", "A later note\n")
	b.Await(says("+A later note") + " && " + says("-// Unused."))
	b.visit("sessions/5f1c?only=stops", "git push origin main")
	b.Expect(`document.querySelectorAll(".calls > li").length === 2`)
	b.visit("sessions/0b7e", "intro.md", "is on another machine")
	b.Inspect("session-elsewhere")
	b.visit("sessions/calls-?page=2", "104 calls · page 2 of 2", "$0.14")
	b.Expect(`document.querySelectorAll(".calls > li").length === 4`)

	shop.session = hostile
	shop.write("<b>x.html", hostile+strings.Repeat("W", 300)+"\n")
	shop.pretend("sudo echo '" + strings.ReplaceAll(hostile, "'", "") + "'")
	b.visit("sessions?limit=2", "Show more", "<img src")
	b.Do(chromedp.Click("tbody tr a"))
	b.Await(says("+<img src=x onerror=pwned=1>") + " && " + says(`\u202e`) + " && " + says(`cainctl undo --session $'\x3cimg`))
	b.Expect(`!window.pwned && !document.querySelector("main :is(img, script, b, [onload])")`)
	b.Expect(`!/[\x00-\x1f\u202e\u3164]/.test(document.querySelector("main").textContent)`)
	b.Inspect("session-hostile")
}
