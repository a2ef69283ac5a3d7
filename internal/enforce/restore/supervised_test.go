package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestSupervisedActionOutlastsThoseWithinIt(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, dir := t.TempDir(), t.TempDir()
	for i := range maxRunning + 3 { // none of those within it reports its end
		w, err := Open(store, dir)
		must(err)
		if i == 0 {
			w.Supervisor = os.Getpid()
		}
		scan, err := w.Scan(t.Context())
		must(err)
		point, err := w.Save(t.Context(), scan)
		must(err)
		must(w.Begin(t.Context(), point, fmt.Sprint("a", i), "", ""))
		must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o600))
	}
	report, err := Finish(t.Context(), store, "a0")
	must(err)
	if len(report.Changed) != maxRunning+3 {
		t.Errorf("it changed %q", report.Changed)
	}
}
