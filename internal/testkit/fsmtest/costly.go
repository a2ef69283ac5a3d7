package fsmtest

import (
	"fmt"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// This file builds the legal commands that cost the most to apply. It needs no World, so a
// benchmark can send them to a cluster. The missions must allow exec under file:/app/**.

// Numbered returns n strings, each format with its number.
func Numbered(n int, format string) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return list
}

// DeepResource is a directory under /app with 125 levels, and nearly the longest name.
func DeepResource() string { return "file:/app" + strings.Repeat("/"+strings.Repeat("a", 30), 124) }

// ManyChanges lists as many changed paths as it may, each one level below the action's resource.
func ManyChanges() *api.Observation {
	return &api.Observation{Changed: Numbered(api.MaxChanged, "f%d")}
}

// DeepChanges fills a command with changed paths of 118 levels, for an action in file:/app.
func DeepChanges() *api.Observation {
	return &api.Observation{Changed: Numbered(api.MaxChanged, "%d"+strings.Repeat("/a", 117))}
}

// Prohibit returns an edit that adds prohibitions of low severity, which don't stop the mission.
func Prohibit(ids ...string) func(*contract.Mission) {
	return func(m *contract.Mission) {
		for _, id := range ids {
			m.ProhibitedOutcomes = append(m.ProhibitedOutcomes, contract.Prohibition{ID: id, Severity: contract.SeverityLow})
		}
	}
}

// CostlyProhibitions adds 1,024 prohibitions that each follow the paths of DeepResource, DeepChanges
// and CostlyLine to their ends, and match none.
func CostlyProhibitions(m *contract.Mission) {
	var ids []string
	for i := range 1024 {
		id := "write:file:"
		for bit := range 10 {
			id += []string{"/**/a*", "/**/*a"}[i>>bit&1]
		}
		ids = append(ids, id+strings.Repeat("/**/*", 20)+"/z/**")
	}
	Prohibit(ids...)(m)
}

// CostlyPatterns returns n patterns, up to 1,024, whose wildcards all match a path of depth times "/a"
// under /app. They end in name.
func CostlyPatterns(n, depth int, name string) []string {
	patterns := make([]string, n)
	for i := range patterns {
		patterns[i] = "file:/app"
		for bit := range 10 {
			patterns[i] += []string{"/a*", "/*a"}[i>>bit&1]
		}
		patterns[i] += strings.Repeat("/*", depth-10) + "/" + name
	}
	return patterns
}

// DeepPatterns returns n different patterns with depth times "/a" under /app.
func DeepPatterns(n, depth int) []string {
	return Numbered(n, "file:/app"+strings.Repeat("/a", depth)+"/f%d")
}

// CostlyLine is a command line, for file:/app, that writes 200 files of 32 levels.
func CostlyLine() string {
	return "touch " + strings.Join(Numbered(200, strings.Repeat("a/", 30)+"f%d"), " ")
}

// LargeScope adds 1,000 patterns, of 64 KB in all, for delegations to inherit.
func LargeScope(m *contract.Mission) {
	m.ResourceScope = append(m.ResourceScope, Numbered(1000, "file:/srv/"+strings.Repeat("s", 50)+"%04d")...)
}
