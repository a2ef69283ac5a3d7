//go:build browser

// Package browser drives a page in headless Chromium, for tests.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// A Tab is a page in headless Chromium. The test fails if it logs anything, as it
// does for an exception or a content policy violation, or sends a request to another
// origin.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	problems []string
	// failing says that requests to the origin are expected to fail.
	failing bool
}

// Open starts a browser, for pages at these origins.
func Open(t *testing.T, origins ...string) *Tab {
	home := t.TempDir()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &Tab{t: t, ctx: ctx}
	if err := chromedp.Listen(ctx, func(event any) {
		sent, ok := event.(*network.EventRequestWillBeSent)
		if ok && !slices.ContainsFunc(origins, func(origin string) bool { return strings.HasPrefix(sent.Request.URL, origin+"/") }) {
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
		if len(b.problems) > 0 {
			t.Errorf("the browser's errors: %q", b.problems)
		}
	})
	b.Look(1280, "light")
	return b
}

func (b *Tab) recordProblem(source, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if source != "network" || !b.failing {
		b.problems = append(b.problems, source+": "+text)
	}
}

// ExpectFailures lets requests fail from now on.
func (b *Tab) ExpectFailures() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failing = true
}

// Do runs the steps.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// Eval returns the value of an expression, or of the promise that it gives.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return result
}

// Await waits for a condition to hold.
func (b *Tab) Await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(45 * time.Second); !Eval[bool](b, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s; the page says:\n%s", condition, Eval[string](b, "document.body.innerText"))
		}
	}
}

// Says is the condition that the page shows text.
func Says(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }

// Expect checks that a condition holds now.
func (b *Tab) Expect(condition string) {
	b.t.Helper()
	if !Eval[bool](b, "Boolean("+condition+")") {
		b.t.Errorf("at %s, false: %s", Eval[string](b, "location.hash"), condition)
	}
}

// Look sets the window's width and the colour scheme.
func (b *Tab) Look(width int64, scheme string) {
	b.Do(chromedp.EmulateViewport(width, 800))
	Call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// overflowing lists what reaches past the window or is cut off by its card, but for text that ends in an ellipsis.
const overflowing = `[...document.querySelectorAll("body *:not(.clip *, thead *, svg *)")].filter(e =>
	e.getBoundingClientRect().right > (e.closest(".card") ?? document.body).getBoundingClientRect().right + 1).map(e => e.tagName + "." + e.className).join()`

// Inspect checks the view's layout, and saves it in the folder CAIN_SCREENSHOTS, if that is set.
func (b *Tab) Inspect(name string) {
	b.t.Helper()
	dir := os.Getenv("CAIN_SCREENSHOTS")
	for size, width := range map[string]int64{"wide": 1280, "narrow": 360} {
		b.Look(width, "light")
		if elements := Eval[string](b, overflowing); elements != "" {
			b.t.Errorf("%s overflows when %s: %s", name, size, elements)
		}
		if dir == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			b.Look(width, scheme)
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name+"-"+size+"-"+scheme+".png"), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
	b.Look(1280, "light")
}

// Call sends a command of the DevTools protocol.
func Call[P, R any](b *Tab, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	if err != nil {
		b.t.Fatalf("%s: %v", command.Method, err)
	}
	return result
}
