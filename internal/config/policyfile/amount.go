package policyfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/lazy"
)

const (
	unlimited = "unlimited"
	off       = "off"
)

var (
	percentage  = lazy.Regexp(`^([0-9]+(?:\.[0-9]{1,2})?)\p{Zs}*%$`)
	basisPoints = lazy.Regexp(`(?i)^(.+?)\p{Zs}*bps?$`)
)

// parseBP reads 60%, 6000bp, "5M bp" or unlimited. Any bare number but 0 is
// refused, since it could be a percentage or basis points.
func parseBP(text string) (int64, error) {
	if match := percentage().FindStringSubmatch(text); match != nil {
		return yamlfile.ParseCount(match[1] + "e2")
	}
	if match := basisPoints().FindStringSubmatch(text); match != nil {
		return yamlfile.ParseCount(match[1])
	}
	switch {
	case text == "0" || strings.EqualFold(text, unlimited):
		return yamlfile.ParseCount(text)
	case strings.HasSuffix(text, "%"):
		return 0, errors.New("is not a percentage such as 60% or 0.25%: use no sign, and at most two decimals after a point")
	}
	return 0, errors.New("needs a unit; write a percentage such as 60%, basis points such as 6000bp, or unlimited")
}

// parseThreshold reads a value of up to 100%, or nil for a rule that is off.
func parseThreshold(text string) (*int64, error) {
	if strings.EqualFold(text, off) || strings.EqualFold(text, unlimited) {
		return nil, nil
	}
	bp, err := parseBP(text)
	if err == nil && bp > forecast.Whole {
		err = errors.New("is more than 100% (10000bp); write unlimited to turn the rule off")
	}
	return &bp, err
}

// Percent writes basis points as an exact percentage.
func Percent(bp int64) string {
	text := strings.TrimRight(fmt.Sprintf("%d.%02d", bp/100, bp%100), "0")
	return strings.TrimSuffix(text, ".") + "%"
}

// Points writes an amount of autonomy, which may be far more than 100%.
func Points(bp int64) string {
	if bp == contract.Unlimited {
		return unlimited
	}
	return yamlfile.FormatCount(bp) + " bp"
}

func formatThreshold(bp *int64, none string) string {
	if bp == nil {
		return none
	}
	return Percent(*bp)
}
