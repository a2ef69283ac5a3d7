// Package policyfile reads, writes and compares forecast policies in the YAML
// form that operators edit. Whatever a file leaves out takes the value of
// forecast.DefaultPolicy, so that a file means the same in every tenant.
package policyfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/version"
)

// A File is a valid policy file.
type File struct {
	Policy forecast.Policy
	// Omitted names the fields that took the default, as Change.Field does.
	Omitted  []string
	Warnings yamlfile.Problems
}

// Load reads the policy at path. An invalid one gives yamlfile.Problems.
func Load(path string) (*File, error) {
	doc, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return read(doc)
}

func read(doc *yamlfile.Document) (*File, error) {
	f := &File{Policy: forecast.DefaultPolicy()}
	p := &f.Policy
	top := f.fields(doc.Root, "", "version", "mode", "limits", "unquantified_impact", "drift_impact",
		"autonomy", "on_material_divergence", "effects", "summaries", "retention")
	p.Version = yamlfile.Value(top["version"], parseName, p.Version)
	p.Mode = yamlfile.Value(top["mode"], yamlfile.OneOf(forecast.Enforce, forecast.Observe), p.Mode)
	f.readLimits(top["limits"])
	p.UnquantifiedImpactBP = yamlfile.Value(top["unquantified_impact"], parseThreshold, p.UnquantifiedImpactBP)
	p.DriftImpactBP = yamlfile.Value(top["drift_impact"], parseThreshold, p.DriftImpactBP)
	f.readAutonomy(top["autonomy"])
	p.OnMaterialDivergence = yamlfile.Value(top["on_material_divergence"], yamlfile.OneOf(forecast.Record, forecast.Revoke), p.OnMaterialDivergence)
	for _, item := range top["effects"].Items() {
		f.readDeclaration(item)
	}
	p.Summaries = yamlfile.Value(top["summaries"], parseBool, p.Summaries)
	p.RetentionMS = yamlfile.Value(top["retention"], parseRetention, p.RetentionMS)
	if doc.Err() == nil {
		if err := p.Validate(); err != nil {
			doc.Errorf(0, "%v", err)
		}
	}
	if err := doc.Err(); err != nil {
		return nil, err
	}
	f.Warnings = doc.Warnings()
	return f, nil
}

// fields is n.Fields, and notes the ones that are left out.
func (f *File) fields(n *yamlfile.Node, prefix string, known ...string) map[string]*yamlfile.Node {
	fields := n.Fields(known...)
	for _, name := range known {
		if fields[name] == nil {
			f.Omitted = append(f.Omitted, prefix+name)
		}
	}
	return fields
}

// readLimits defaults each dimension by itself, so that adding one limit does
// not lift the others.
func (f *File) readLimits(n *yamlfile.Node) {
	given, limits := f.fields(n, "limits.", forecast.Dimensions()...), f.Policy.LimitsBP
	for _, dimension := range forecast.Dimensions() {
		if limit := yamlfile.Value(given[dimension], parseThreshold, limitOf(&f.Policy, dimension)); limit != nil {
			limits[dimension] = *limit
			if slices.Contains(forecast.UncoveredDimensions(version.Rules), dimension) {
				given[dimension].Warnf("no model covers this dimension, so the limit never denies anything")
			}
		} else {
			delete(limits, dimension)
		}
	}
}

func limitOf(p *forecast.Policy, dimension string) *int64 {
	if limit, set := p.LimitsBP[dimension]; set {
		return &limit
	}
	return nil
}

func (f *File) readAutonomy(n *yamlfile.Node) {
	given, a := f.fields(n, "autonomy.", "window", "budget", "floor", "overrides"), &f.Policy.Autonomy
	a.WindowMS = yamlfile.Value(given["window"], parseWindow, a.WindowMS)
	a.BudgetBP = yamlfile.Value(given["budget"], parseBP, a.BudgetBP)
	a.FloorBP = yamlfile.Value(given["floor"], parseBP, a.FloorBP)
	if a.FloorBP > a.BudgetBP {
		n.Warnf("the floor is above the budget, so every action exhausts it")
	}
	seen := map[string]bool{}
	for _, item := range given["overrides"].Items() {
		fields := required(item, item.Fields("agent", "budget"), "agent", "budget")
		o := forecast.Override{Agent: yamlfile.Value(fields["agent"], parseName, ""), BudgetBP: yamlfile.Value(fields["budget"], parseBP, 0)}
		if seen[o.Agent] && o.Agent != "" {
			item.Errorf("%s has an override already", o.Agent)
		}
		seen[o.Agent] = true
		a.Overrides = append(a.Overrides, o)
	}
}

func required(n *yamlfile.Node, fields map[string]*yamlfile.Node, names ...string) map[string]*yamlfile.Node {
	for _, name := range names {
		if fields[name] == nil {
			n.Errorf("%s is missing", name)
		}
	}
	return fields
}

func (f *File) readDeclaration(n *yamlfile.Node) {
	fields := required(n, n.Fields("class", "resource", "effects"), "class", "effects")
	d := forecast.Declaration{Class: yamlfile.Value(fields["class"], parseName, ""), Resource: yamlfile.Value(fields["resource"], parseResource, "")}
	for _, item := range fields["effects"].Items() {
		d.Effects = append(d.Effects, yamlfile.Value(item, yamlfile.OneOf(contract.Effects()...), contract.EffectUnknown))
	}
	if d.Class == "" || fields["effects"] == nil {
		return
	}
	// The rules are the cluster's; checking one declaration alone finds its line.
	alone := forecast.DefaultPolicy()
	alone.Effects = []forecast.Declaration{d}
	if err := alone.Validate(); err != nil {
		n.Errorf("%s", strings.TrimPrefix(err.Error(), "effects of "))
	}
	if slices.ContainsFunc(f.Policy.Effects, func(earlier forecast.Declaration) bool {
		return earlier.Class == d.Class && (earlier.Resource == "" || earlier.Resource == d.Resource)
	}) {
		n.Warnf("this declaration of %s never applies, since an earlier one matches first", d.Class)
	}
	f.Policy.Effects = append(f.Policy.Effects, d)
}

func parseName(text string) (string, error) {
	if !contract.ValidName(text) {
		return "", errors.New("is not a name; use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit")
	}
	return text, nil
}

// parseResource resolves no path, since a policy applies on every machine.
func parseResource(text string) (string, error) {
	if _, err := contract.ParsePattern(text); err != nil {
		return "", err
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

func parseWindow(text string) (int64, error) {
	const maxDays, dayMS = 366, 24 * 60 * 60 * 1000
	ms, err := yamlfile.ParseDuration(text)
	if err == nil && (ms == 0 || ms > maxDays*dayMS) {
		err = fmt.Errorf("is not between 1ms and %dd; for no limit, write budget: unlimited", maxDays)
	}
	return ms, err
}

func parseRetention(text string) (int64, error) {
	const maxDays, dayMS = 36_600, 24 * 60 * 60 * 1000
	if slices.Contains([]string{off, unlimited, "none", "forever"}, strings.ToLower(text)) {
		return 0, nil
	}
	ms, err := yamlfile.ParseDuration(text)
	if err == nil && (ms < 1000 || ms > maxDays*dayMS) {
		err = fmt.Errorf("is not between 1s and %dd; to keep details in the records for ever, write off", maxDays)
	}
	return ms, err
}

func formatRetention(ms int64) string {
	if ms == 0 {
		return off
	}
	return yamlfile.FormatDuration(ms)
}
