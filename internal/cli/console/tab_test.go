//go:build browser

package console

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/internal/testkit/browser"
)

// A tab shows the console.
type tab struct {
	*browser.Tab
	t *testing.T
}

func openTab(t *testing.T, origin string) *tab { return &tab{browser.Open(t, origin), t} }

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	return browser.Eval[T](b.Tab, expression)
}

var says = browser.Says

const loaded = `document.querySelector("main[aria-busy=false]")`

// visit goes to a view, and checks that it has these texts.
func (b *tab) visit(path string, texts ...string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`new Promise(done => {
		addEventListener("hashchange", () => done(true), {once: true});
		history.replaceState(null, "", "#elsewhere"); location.hash = %q })`, "#/"+path))
	b.Await(loaded)
	for _, text := range texts {
		b.Await(says(text))
	}
	b.Expect(`!/undefined|NaN|\[object|null/.test(document.body.innerText)`)
}
