package auditcmd

import "testing"

func TestCSVCellsAreInert(t *testing.T) {
	for text, want := range map[string]string{
		"order:1-2+3": "order:1-2+3", "=1+1": "'=1+1", " -1": " '-1", "@x": "'@x", "＋1": "'＋1",
		"order:a;=1,\"+2": "order:a;'=1,\"'+2", "\t=1\r\n=2": `\t=1\r\n=2`,
	} {
		if got := inertCell(text); got != want {
			t.Errorf("%q: %q, want %q", text, got, want)
		}
	}
}
