package yamlfile

import (
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/contract"
)

func FuzzAmounts(f *testing.F) {
	for _, text := range []string{"500", "1,000,000", "10_000", "1.5k", "1e3", "10MB", "1 GiB", "$5.00", "0.25 USD", "1h05m", "2 weeks", "unlimited", "9007199254740991"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []struct {
			parse  func(string) (int64, error)
			format func(int64) string
		}{{ParseCount, FormatCount}, {ParseBytes, FormatBytes}, {ParseMoney, FormatMoney}, {ParseDuration, FormatDuration}} {
			n, err := kind.parse(text)
			if err != nil {
				continue
			}
			if again, err := kind.parse(kind.format(n)); n < 0 || n > contract.Unlimited || err != nil || again != n {
				t.Fatalf("%d is written %q, which reads as %d: %v", n, kind.format(n), again, err)
			}
		}
		if ms, err := ParseDuration(text); err == nil {
			if d, err := time.ParseDuration(text); err == nil && d.Round(time.Millisecond).Milliseconds() != ms {
				t.Fatalf("%d ms, but %v to the time package", ms, d)
			}
		}
	})
}

func FuzzTime(f *testing.F) {
	for _, text := range []string{"2030-01-31", "2030-01-31T17:00:00.250+01:00", "31/1/2030 5:00 pm", "Jan 31, 2030", "1893456000000"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ms, err := ParseTime(text)
		if err != nil {
			return
		}
		if want, err := time.Parse(time.RFC3339, text); ms < 0 || err == nil && want.UnixMilli() != ms {
			t.Fatalf("read as %d, and by RFC 3339 as %v", ms, want)
		}
		if again, err := ParseTime(FormatTime(ms)); time.UnixMilli(ms).UTC().Year() <= 9999 && (err != nil || again != ms-ms%1000) {
			t.Fatalf("%d is written %q, which reads as %d: %v", ms, FormatTime(ms), again, err)
		}
	})
}

// FuzzAppend allows a wrong result, which the caller checks for, but not the loss of the value.
func FuzzAppend(f *testing.F) {
	for _, text := range []string{"a: 1\n", "list:\r\n  - x # why\r\nb: 2\r\n", "{list: [x]}", "\uFEFFlist: x\n", "---\nlist: ~\n...\n"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Text("", data); err != nil {
			return
		}
		edited, err := Append(data, "list", "added")
		if err != nil {
			return
		}
		if text, err := decode("", edited); err == nil && !strings.Contains(text, `"added"`) {
			t.Fatalf("the value is not in %q", text)
		}
	})
}
