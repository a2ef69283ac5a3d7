//go:build browser

package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// A tab is a page in headless Chromium. The test fails if it logs anything, as it
// does for an exception or a content policy violation, or sends a request to another
// origin.
type tab struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu       sync.Mutex
	problems []string
	// failing says that requests to the console are expected to fail.
	failing bool
}

func openTab(t *testing.T, origin string) *tab {
	home := t.TempDir()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home))...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &tab{t: t, ctx: ctx, origin: origin}
	if err := chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, origin+"/") {
			b.recordProblem("request", sent.Request.URL)
		}
	}); err != nil {
		t.Fatalf("this test needs Chromium: %v", err)
	}
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			b.recordProblem(m.Source, m.String())
		}
	}()
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		equal(t, "the browser's errors", b.problems, nil)
	})
	b.look(1280, "light")
	return b
}

func (b *tab) recordProblem(source, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if source != "network" || !b.failing {
		b.problems = append(b.problems, source+": "+text)
	}
}

func (b *tab) expectFailures() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failing = true
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return result
}

func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(45 * time.Second); !eval[bool](b, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s; the page says:\n%s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

func says(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }

func (b *tab) expect(condition string) {
	b.t.Helper()
	if !eval[bool](b, "Boolean("+condition+")") {
		b.t.Errorf("at %s, false: %s", eval[string](b, "location.hash"), condition)
	}
}

const loaded = `document.querySelector("main[aria-busy=false]")`

// visit goes to a view, and checks that it has these texts.
func (b *tab) visit(path string, texts ...string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`new Promise(done => {
		addEventListener("hashchange", () => done(true), {once: true});
		history.replaceState(null, "", "#elsewhere"); location.hash = %q })`, "#/"+path))
	b.await(loaded)
	for _, text := range texts {
		b.await(says(text))
	}
	b.expect(`!/undefined|NaN|\[object|null/.test(document.body.innerText)`)
}

func (b *tab) look(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 800))
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

// overflowing lists what reaches past the window or is cut off by its card, but for text that ends in an ellipsis.
const overflowing = `[...document.querySelectorAll("body *:not(.clip *, thead *, svg *)")].filter(e =>
	e.getBoundingClientRect().right > (e.closest(".card") ?? document.body).getBoundingClientRect().right + 1).map(e => e.tagName + "." + e.className).join()`

// inspect checks the view's layout, and saves it in the folder CAIN_SCREENSHOTS, if that is set.
func (b *tab) inspect(name string) {
	b.t.Helper()
	dir := os.Getenv("CAIN_SCREENSHOTS")
	for size, width := range map[string]int64{"wide": 1280, "narrow": 360} {
		b.look(width, "light")
		equal(b.t, name+" overflows when "+size, eval[string](b, overflowing), "")
		if dir == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			b.look(width, scheme)
			picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
			if err := os.WriteFile(filepath.Join(dir, name+"-"+size+"-"+scheme+".png"), picture, 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
	b.look(1280, "light")
}
