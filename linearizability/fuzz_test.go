package linearizability

import (
	"bytes"
	"testing"
)

func FuzzLoad(f *testing.F) {
	var file bytes.Buffer
	if err := sequential(ok(spend(1, 5)), ok(hold(2, 3)), saw(View{})).Save(&file); err != nil {
		f.Fatal(err)
	}
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := Load(bytes.NewReader(data))
		if err != nil {
			return
		}
		var first, second bytes.Buffer
		if err = h.Save(&first); err == nil {
			h, err = Load(bytes.NewReader(first.Bytes()))
		}
		if err != nil || h.Save(&second) != nil || first.String() != second.String() {
			t.Fatalf("the history changed when it was written and read: %v", err)
		}
	})
}
