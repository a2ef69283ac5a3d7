package yamlfile

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cain42/cain/contract"
)

func TestUnits(t *testing.T) {
	const jan31 = 1896048000000 // 2030-01-31 00:00 UTC
	for name, c := range map[string]struct {
		parse   func(string) (int64, error)
		good    map[string]int64
		refused map[string]string
	}{
		"count": {ParseCount,
			map[string]int64{"0": 0, "500": 500, "10_000": 1e4, "1,000": 1e3, "1,000,000": 1e6, "1.5k": 1500, "2M": 2e6, "2 m": 2e6,
				"500.0": 500, "1e6": 1e6, "Unlimited": contract.Unlimited, "9007199254740990": 9007199254740990},
			map[string]string{"1.234": "ambiguous", "1.000": "ambiguous", "1,500k": "ambiguous", "010": "octal", "0x10": "whole number",
				".nan": "whole number", ".inf": "whole number", "yes": "whole number", "-1": "negative", "1.5": "rounded", "1,5": "separator",
				"1.000.000": "separator", "9007199254740992": "larger", "9007199254740990.5": "rounded", "1e99": "larger", "": "whole number"}},
		"bytes": {ParseBytes,
			map[string]int64{"4096": 4096, "10MB": 1e7, "10 mb": 1e7, "1GiB": 1 << 30, "1.5kB": 1500},
			map[string]string{"10M": "size", "1,500MB": "ambiguous", "0.5B": "rounded"}},
		"money": {ParseMoney,
			map[string]int64{"$5.00": 5e6, "$5": 5e6, "5 USD": 5e6, "$1,000.50": 1000.5e6, "$0.001": 1000, "$0.29": 290_000, "0": 0, "$2k": 2e9},
			map[string]string{"5": "dollars", "5.00": "dollars", "€5": "dollars", "$5,00": "separator", "$1.234": "ambiguous", "$0.0000001": "rounded", "$-1": "negative"}},
		"duration": {ParseDuration,
			map[string]int64{"90s": 90e3, "1h30m": 5400e3, "1h 05m": 3900e3, "1.5h": 5400e3, "2 Weeks": 14 * 86400e3, "250ms": 250, "0": 0},
			map[string]string{"30": "duration", "1M": "ambiguous", "1:30": "duration", "1h30": "duration", "-1h": "duration", "1 month": "duration"}},
		"time": {ParseTime,
			map[string]int64{"2030-01-31": jan31, "2030/1/31": jan31, "31 Jan 2030": jan31, "January 31, 2030": jan31, "31.01.2030": jan31,
				"1/31/2030": jan31, "2030-01-31t00:00:00.000z": jan31, "2030-01-31 01:00 +01:00": jan31, "2030-01-31 12:00 am": jan31, "1896048000000": jan31},
			map[string]string{"01/02/2027": "2027-01-02 or 2027-02-01", "2030-02-30": "exists", "2030-01-31 09:00 PST": "date",
				"1896048000": "milliseconds", "20300131": "milliseconds", "31/01/30": "date", "2030-01-31T00:00:00.0001Z": "rounded"}},
	} {
		for text, want := range c.good {
			if got, err := c.parse(text); got != want || err != nil {
				t.Errorf("%s %q = %d, %v; want %d", name, text, got, err, want)
			}
		}
		for text, want := range c.refused {
			if got, err := c.parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s %q = %d, %v; want an error with %q", name, text, got, err, want)
			}
		}
	}
}

func TestFormattedAmountsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int64{1, 1e3, 1 << 20, 1e6}).Draw(t, "unit")
		n := rapid.Int64Range(0, contract.Unlimited/size).Draw(t, "n") * size
		for _, c := range []struct {
			text  string
			parse func(string) (int64, error)
		}{{FormatCount(n), ParseCount}, {FormatBytes(n), ParseBytes}, {FormatMoney(n), ParseMoney}, {FormatDuration(n), ParseDuration}} {
			if got, err := c.parse(c.text); got != n || err != nil {
				t.Fatalf("%d is written %q, which reads as %d, %v", n, c.text, got, err)
			}
		}
	})
}
