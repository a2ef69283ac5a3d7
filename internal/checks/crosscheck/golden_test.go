package crosscheck

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/cain42/cain/verify"
)

var update = flag.Bool("update", false, "rewrite the golden export")

func TestGoldenExportVerifies(t *testing.T) {
	const dir = "../../../testdata/vectors/"
	if *update {
		w, lines := small(t)
		w.Must(os.WriteFile(dir+"export.jsonl", join(lines), 0o644))
		w.Must(os.WriteFile(dir+"trust.json", append(trust(w), '\n'), 0o644))
	}
	export, roster := must(os.ReadFile(dir+"export.jsonl")), must(os.ReadFile(dir+"trust.json"))
	if _, err := verify.Export(bytes.NewReader(export), roster, verify.Options{}); err != nil {
		t.Fatal(err)
	}
	_, receipts, _ := bytes.Cut(export, []byte("\n"))
	for receipt := range bytes.Lines(receipts) {
		if _, err := verify.Receipt(receipt, roster, nil); err != nil {
			t.Fatal(err)
		}
	}
}
