package gateway

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	// A counter with maxSeries sets of labels counts any further set under the value "other".
	maxSeries     = 512
	maxLabelBytes = 128
)

// Metrics is a page in Prometheus's text format. The zero value is empty. The client libraries
// do work when a program starts, which every call of 'cainctl hook' would pay for.
//
// Whoever reaches the port can read the page, so no label may name a mission or a caller.
type Metrics struct {
	mu       sync.Mutex
	families []family
}

type family struct {
	name, help, kind string
	samples          func() map[string]int64 // by their labels, as the page has them
}

func (m *Metrics) add(f family) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.families = append(m.families, f)
}

// Gauge adds a value that is read for each page.
func (m *Metrics) Gauge(name, help string, read func() int64) {
	m.add(family{name, help, "gauge", func() map[string]int64 { return map[string]int64{"": read()} }})
}

// Counter adds a counter with the named labels.
func (m *Metrics) Counter(name, help string, labels ...string) *Counter {
	c := &Counter{labels: labels, series: map[string]int64{}}
	if len(labels) == 0 {
		c.Add(0)
	}
	m.add(family{name, help, "counter", func() map[string]int64 {
		c.mu.Lock()
		defer c.mu.Unlock()
		return maps.Clone(c.series)
	}})
	return c
}

// A Counter only grows. A nil one counts nothing.
type Counter struct {
	labels []string
	mu     sync.Mutex
	series map[string]int64
}

// Add takes one value for each of the counter's labels.
func (c *Counter) Add(n int64, values ...string) {
	if c == nil {
		return
	}
	key := c.format(values)
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.series[key]; !known && len(c.series) >= maxSeries {
		key = c.format(slices.Repeat([]string{"other"}, len(c.labels)))
	}
	c.series[key] += n
}

// Sum returns the count over all labels.
func (c *Counter) Sum() (sum int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.series {
		sum += n
	}
	return sum
}

func (c *Counter) format(values []string) string {
	if len(c.labels) == 0 {
		return ""
	}
	pairs := make([]string, len(c.labels))
	for i, label := range c.labels {
		pairs[i] = label + `="` + strings.Map(labelRune, values[i][:min(len(values[i]), maxLabelBytes)]) + `"`
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// labelRune replaces whatever would need an escape.
func labelRune(r rune) rune {
	if r < ' ' || r > '~' || r == '"' || r == '\\' {
		return '_'
	}
	return r
}

func (m *Metrics) write(w http.ResponseWriter) {
	m.mu.Lock()
	families := slices.Clone(m.families)
	m.mu.Unlock()
	var page bytes.Buffer
	for _, f := range families {
		fmt.Fprintf(&page, "# HELP %s %s\n# TYPE %s %s\n", f.name, f.help, f.name, f.kind)
		samples := f.samples()
		for _, labels := range slices.Sorted(maps.Keys(samples)) {
			fmt.Fprintf(&page, "%s%s %d\n", f.name, labels, samples[labels])
		}
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(page.Bytes()) // the client may be gone
}
