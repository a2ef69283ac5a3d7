package app

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// Progress returns functions that update and erase a bar on standard error.
// Without a terminal they do nothing.
func (a *App) Progress(label string) (update func(done, total int64), erase func()) {
	var bar *progressbar.ProgressBar
	shown := isTerminal(a.Stderr)
	update = func(done, total int64) {
		if !shown || total <= 0 {
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(a.Stderr), progressbar.OptionSetDescription(label),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(30),
				progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
		}
		_ = bar.Set64(min(done, total)) // a failure to draw must not stop the work
	}
	return update, func() {
		if bar != nil {
			_ = bar.Clear() // likewise
		}
	}
}
