package missionfile

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/examples"
)

func example(t *testing.T, name string) []byte {
	t.Helper()
	text, err := examples.Files.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestSchemaHasTheReadersFieldsAndDefaults(t *testing.T) {
	type node struct {
		Properties map[string]node
		Defs       map[string]node `json:"$defs"`
		Default    json.RawMessage
	}
	var root node
	if err := json.Unmarshal(example(t, "mission.schema.json"), &root); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		node   node
		fields []string
	}{{root, missionFields()}, {root.Properties["budget"], budgetFields()},
		{root.Defs["step"], stepFields}, {root.Defs["step"].Properties["min_cost"], costFields()}} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.fields)), slices.Sorted(maps.Keys(c.node.Properties))); diff != "" {
			t.Error(diff)
		}
	}
	for d := range contract.Dimensions {
		got := strings.Trim(string(root.Properties["budget"].Properties[BudgetName(d)].Default), `"`)
		if want := FormatAmount(d, defaultBudget[d]); got != want {
			t.Errorf("the schema's default %s is %s, want %s", d, got, want)
		}
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../examples/mission.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	valid := map[string]bool{
		head: true, "principal: alice": false, head + "requiredApprovals: []": false, head + "x-notes: 1": true,
		head + "prohibited_outcomes: [effect:delte]": false, head + "failure_policy: abort": true, head + "failure_policy: STOP": false,
		head + "budget: {max_cost: 5}": false, head + "budget: {max_actions: -1}": false, head + "budget: {max_runtime: 30}": false,
		head + "budget: {max_cost: $5, max_tokens: 2M, max_bytes_egress: 1GiB}": true, head + "plan: [{id: a}]": false,
	}
	for text, ok := range map[string]bool{
		"limits: {max_cost: [$5/day, $50/Month], max_failures: 10/hour, day_starts: '12:00', utc_offset: '-05:00'}": true, "limits:": true,
		"limits: [{dimension: max_tokens, amount: 5, window: month, offset_ms: -3600000}]": true, "limits: [max_cost: $5/day]": false,
		"limits: {max_cost: $5}": false, "limits: {max_actions: 5/year}": false, "limits: {max_concurrency: 5/day}": false,
		"limits: {day_starts: noon}": false, "approval_timeout: 12h": true, "approval_timeout: 43200000": true, "approval_timeout: 30": false,
	} {
		valid[head+text] = ok
	}
	for _, effect := range contract.Effects() {
		valid[head+"required_approvals: effect:"+effect] = true
	}
	for _, name := range []string{"batch.yaml", "coding.yaml", "review.yaml", "support.yaml"} {
		text := string(example(t, name))
		f := mustLoad(t, t.TempDir(), text)
		if len(f.Warnings) > 0 {
			t.Errorf("%s: %v", name, f.Warnings)
		}
		canonical, _ := json.Marshal(f.Mission(now, nil))
		valid[text], valid[string(canonical)] = true, true
	}
	for text, want := range valid {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		_, readErr := loadIn(t, t.TempDir(), text)
		if schemaErr := schema.Validate(value); (schemaErr == nil) != want || (readErr == nil) != want {
			t.Errorf("%s\nvalid: %v; the schema says %v; the reader says %v", text, want, schemaErr, readErr)
		}
	}
}
