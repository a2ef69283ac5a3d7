package mcp

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// These bounds keep exact arithmetic cheap, whatever a caller writes.
const (
	maxNumberBytes = 64
	maxExponent    = 30
)

type unit struct {
	dimension contract.Dimension
	size      int64
}

func units() map[string]unit {
	return map[string]unit{
		"dollars": {contract.MaxCostMicros, 1_000_000}, "cents": {contract.MaxCostMicros, 10_000}, "micros": {contract.MaxCostMicros, 1},
		"tokens": {contract.MaxTokens, 1}, "network_calls": {contract.MaxNetworkCalls, 1},
		"bytes_written": {contract.MaxBytesWritten, 1}, "bytes_egress": {contract.MaxBytesEgress, 1},
	}
}

// A charge is an argument's value in some unit, or else a fixed amount.
type charge struct {
	unit
	argument argument
	fixed    int64
}

func readCharge(node *yamlfile.Node) charge {
	fields := node.Fields("argument", "amount", "unit")
	if fields["unit"] == nil || (fields["argument"] == nil) == (fields["amount"] == nil) {
		node.Errorf("needs a unit, and either an argument or an amount, as in {argument: price, unit: dollars}")
	}
	known := units()
	c := charge{
		unit:     known[yamlfile.Value(fields["unit"], yamlfile.OneOf(slices.Sorted(maps.Keys(known))...), "micros")],
		argument: yamlfile.Value(fields["argument"], parseArgument, ""),
	}
	c.fixed = yamlfile.Value(fields["amount"], c.scale, 0)
	return c
}

// scale turns a JSON number into the dimension's smallest unit, rounding up.
func (u unit) scale(number string) (int64, error) {
	if value := jsontext.Value(number); value.Kind() != '0' || !value.IsValid() {
		return 0, errors.New("must be a number, such as 12.50, without quotes")
	}
	if number[0] == '-' {
		return 0, errors.New("must not be negative")
	}
	_, written, hasExponent := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.Atoi(written)
	if len(number) > maxNumberBytes || hasExponent && (err != nil || exponent < -maxExponent || exponent > maxExponent) {
		return 0, fmt.Errorf("has more than %d characters, or an exponent beyond %d", maxNumberBytes, maxExponent)
	}
	exact, _ := new(big.Rat).SetString(number) // every JSON number is one
	exact.Mul(exact, big.NewRat(u.size, 1))
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	if !exact.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	if !whole.IsInt64() || whole.Int64() >= contract.Unlimited {
		return 0, errors.New("is too large")
	}
	return whole.Int64(), nil
}

func (c charge) amount(arguments object) (int64, error) {
	if c.argument == "" {
		return c.fixed, nil
	}
	value, err := c.argument.value(arguments)
	if err != nil {
		return 0, err
	}
	amount, err := c.scale(string(value))
	if err != nil {
		return 0, c.argument.errorf("%w", err)
	}
	return amount, nil
}

func total(charges []charge, arguments object) (contract.Cost, error) {
	cost := contract.Cost{}
	for _, c := range charges {
		amount, err := c.amount(arguments)
		if err != nil {
			return nil, err
		}
		name := c.dimension.CostName()
		if cost[name] += amount; cost[name] >= contract.Unlimited {
			return nil, errors.New("its costs add up to too much")
		}
	}
	return cost, nil
}
