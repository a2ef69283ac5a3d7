package main

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"math"
	"time"

	"github.com/cain42/cain/linearizability"
)

// The plot's frame, in pixels. Its scale of latency is logarithmic.
const (
	plotLeft, plotRight = 70, 1270
	plotTop, plotBottom = 130, 490
	fastest             = 100 * time.Microsecond
	decades             = 6
)

var series = []struct {
	label, colour string
	has           func(*linearizability.Operation) bool
}{
	{"unknown", "#d55e00", func(o *linearizability.Operation) bool { return o.Code == linearizability.Unknown }},
	{"unavailable", "#000000", func(o *linearizability.Operation) bool { return o.Code == linearizability.Unavailable }},
	{"read", "#009e73", func(o *linearizability.Operation) bool { return o.Request.Kind == linearizability.Read }},
	{"command", "#0072b2", func(*linearizability.Operation) bool { return true }},
}

// plotLatency draws each operation's latency at the time of its call, as SVG, over the faults.
func plotLatency(w io.Writer, h *linearizability.History) error {
	end := time.Second
	for _, o := range h.Operations {
		end = max(end, o.Return)
	}
	x := func(at time.Duration) int {
		return plotLeft + int(float64(plotRight-plotLeft)*float64(at)/float64(end))
	}
	y := func(latency time.Duration) int {
		return plotBottom - int((plotBottom-plotTop)*min(math.Log10(float64(max(latency, fastest))/float64(fastest))/decades, 1))
	}
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, `<svg xmlns="http://www.w3.org/2000/svg" width="1320" height="550" font-family="sans-serif" font-size="12">`)
	fmt.Fprintln(out, `<rect width="100%" height="100%" fill="white"/>`)
	label := 0
	for _, f := range h.Faults {
		label = max(x(f.Start), label+16) // those that begin together stand side by side
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" fill="#e69f00" opacity=".15"><title>%s</title></rect>`+"\n",
			x(f.Start), plotTop, x(f.End)-x(f.Start)+1, plotBottom-plotTop, html.EscapeString(f.Name+": "+f.Detail))
		fmt.Fprintf(out, `<text transform="translate(%d %d) rotate(-60)">%s</text>`+"\n", label+8, plotTop-4, html.EscapeString(f.Name))
	}
	for latency, i := fastest, 0; i <= decades; latency, i = 10*latency, i+1 {
		fmt.Fprintf(out, `<path d="M%d %dH%d" stroke="#ccc"/><text x="%d" y="%d" text-anchor="end">%v</text>`+"\n",
			plotLeft, y(latency), plotRight, plotLeft-6, y(latency)+4, latency)
	}
	for at := time.Duration(0); at <= end; at += max((end / 10).Round(time.Second), time.Second) {
		fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="middle">%v</text>`+"\n", x(at), plotBottom+18, at)
	}
	drawn := make([]bool, len(h.Operations))
	for i, s := range series {
		fmt.Fprintf(out, `<text x="%d" y="%d" fill="%s">● %s</text><path stroke="%[3]s" stroke-width="3" stroke-linecap="round" d="`,
			plotLeft+110*i, plotBottom+44, s.colour, s.label)
		dots := map[[2]int]bool{} // one for each pixel, however long the run
		for j := range h.Operations {
			o := &h.Operations[j]
			if drawn[j] || !s.has(o) || !sentByClient(o) {
				continue
			}
			drawn[j] = true
			if dot := [2]int{x(o.Call), y(o.Return - o.Call)}; !dots[dot] {
				dots[dot] = true
				fmt.Fprintf(out, "M%d %dh0", dot[0], dot[1])
			}
		}
		fmt.Fprintln(out, `"/>`)
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}
