package yamlfile

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/lazy"
)

const unlimited = "unlimited"

type unit struct {
	name string
	size int64
}

// Each table starts with the units that formatting prefers, largest first.
var (
	countUnits = []unit{{"G", 1e9}, {"M", 1e6}, {"", 1}, {"k", 1e3}, {"B", 1e9}}
	byteUnits  = []unit{{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20},
		{"kB", 1e3}, {"KiB", 1 << 10}, {"B", 1}, {"", 1}, {"bytes", 1}}

	numberAndUnit = lazy.Regexp(`^\+?([0-9][0-9_,.]*(?:[eE][+-]?[0-9]{1,2})?)\p{Zs}*([A-Za-z]*)$`)
	wellFormed    = lazy.Regexp(`^([0-9]+(_[0-9]+)*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)
	leadingZero   = lazy.Regexp(`^0[0-9_]`)
	oneSeparator  = lazy.Regexp(`^[1-9][0-9]{0,2}[.,][0-9]{3}$`)
	dollars       = lazy.Regexp(`(?i)^(?:(?:US)?\$|USD)\p{Zs}*(.+)$|^(.+?)\p{Zs}*(?:USD|\$)$`)

	errTooLarge = fmt.Errorf("is larger than the limit of %d; write %s for no limit", contract.Unlimited, unlimited)
)

// ParseCount reads a whole number: 500, 10_000, 1,000,000, 1.5k, 2M or unlimited.
func ParseCount(text string) (int64, error) {
	return parseAmount(text, countUnits, "a whole number, such as 500, 2M or unlimited")
}

// ParseBytes reads a size: 4096, 10MB (powers of 1000), 1GiB (of 1024) or unlimited.
func ParseBytes(text string) (int64, error) {
	return parseAmount(text, byteUnits, "a size, such as 10MB, 1GiB or unlimited")
}

// ParseMoney reads $5.00, 5 USD or unlimited as millionths of a dollar. Any
// bare number but 0 is refused: it could be dollars or millionths.
func ParseMoney(text string) (int64, error) {
	const want = "an amount of dollars, such as $5.00 or unlimited"
	if text == "0" || strings.EqualFold(text, unlimited) {
		return ParseCount(text)
	}
	match := dollars().FindStringSubmatch(text)
	if match == nil {
		return 0, errors.New("is not " + want)
	}
	return parseAmount(match[1]+match[2], []unit{{"", 1e6}, {"k", 1e9}, {"M", 1e12}}, want)
}

func parseAmount(text string, units []unit, want string) (int64, error) {
	if strings.EqualFold(text, unlimited) {
		return contract.Unlimited, nil
	}
	if match := numberAndUnit().FindStringSubmatch(text); match != nil {
		for _, u := range units {
			if strings.EqualFold(u.name, match[2]) {
				return scale(match[1], u)
			}
		}
	}
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("is negative; write " + want)
	}
	return 0, errors.New("is not " + want)
}

// scale multiplies exactly, and refuses every ambiguous number.
func scale(number string, u unit) (int64, error) {
	switch {
	case len(number) > 40:
		return 0, errors.New("has too many digits")
	case !wellFormed().MatchString(number):
		return 0, errors.New("has a misplaced separator; write decimals as 1.5 and thousands as 1500")
	case leadingZero().MatchString(number):
		return 0, errors.New("has a leading zero, which some programs read as octal; remove it")
	// In a bare count or after "$", a comma can only group thousands.
	case oneSeparator().MatchString(number) && (u.name != "" || strings.Contains(number, ".")):
		whole, rest := number[:len(number)-4], number[len(number)-3:]
		return 0, fmt.Errorf("is ambiguous: write %s%s for thousands, or %s.%s0 for a fraction", whole, rest, whole, rest)
	}
	value, _ := new(big.Rat).SetString(strings.NewReplacer("_", "", ",", "").Replace(number))
	value.Mul(value, big.NewRat(u.size, 1))
	if !value.IsInt() {
		return 0, errors.New("is not a whole number of the smallest unit, and will not be rounded")
	}
	if !value.Num().IsInt64() || value.Num().Int64() > contract.Unlimited {
		return 0, errTooLarge
	}
	return value.Num().Int64(), nil
}

// FormatCount writes n exactly, as ParseCount reads it.
func FormatCount(n int64) string { return formatAmount(n, countUnits) }

// FormatBytes writes n exactly, as ParseBytes reads it.
func FormatBytes(n int64) string { return formatAmount(n, byteUnits) }

func formatAmount(n int64, units []unit) string {
	if n == contract.Unlimited {
		return unlimited
	}
	for _, u := range units {
		if n >= u.size && n%u.size == 0 {
			return strconv.FormatInt(n/u.size, 10) + u.name
		}
	}
	return strconv.FormatInt(n, 10)
}

// FormatMoney writes millionths of a dollar exactly, as ParseMoney reads them.
func FormatMoney(micros int64) string {
	if micros == contract.Unlimited {
		return unlimited
	}
	text := fmt.Sprintf("$%d.%06d", micros/1e6, micros%1e6)
	return strings.TrimSuffix(strings.TrimSuffix(text, "00"), "00")
}
