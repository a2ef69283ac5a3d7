//go:build sandbox && linux

package sandbox

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 200, "how many runs and cancellations the benchmarks time")

func percentile(samples []float64, p float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(p/100*float64(len(samples))))-1]
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// report prints a figure beside its target, and fails if that was missed.
func report(b *testing.B, met bool, format string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		b.Fail()
	}
	b.ReportMetric(0, "ns/op")
	fmt.Printf(format+": %s\n", append(args, verdict)...)
}

func BenchmarkStart(b *testing.B) {
	f := quickstart(b, nil)
	f.cainctl(b, "run", "--", "true") // the first run sets up the agent's home
	var samples []float64
	for range *rounds {
		start := time.Now()
		f.cainctl(b, "run", "--", "true")
		samples = append(samples, millisecondsSince(start))
	}
	median := percentile(samples, 50)
	report(b, median <= 150, "run -- true, %d times: median %.0f ms, p99 %.0f ms; target: a median of at most 150 ms", *rounds, median, percentile(samples, 99))
}

// BenchmarkCancel times from the start of 'cainctl mission cancel' until a pipe that every process
// inside holds has closed, and the server has seen both its connections end.
func BenchmarkCancel(b *testing.B) {
	f := quickstart(b, nil)
	opened, closed := make(chan struct{}, 2), make(chan struct{}, 2)
	s := serve(b, func(_ http.ResponseWriter, r *http.Request) {
		opened <- struct{}{}
		<-r.Context().Done()
		closed <- struct{}{}
	})
	f.allow(b, s.pattern())
	f.outside(b, "mkfifo pipe").succeeds()
	mission, id := f.read(b, "mission.yaml"), regexp.MustCompile(`(?m)^mission_id:.*`)

	var samples []float64
	for round := range *rounds {
		name := "round-" + strconv.Itoa(round)
		f.write(b, "round.yaml", id.ReplaceAllString(mission, "mission_id: "+name))
		f.cainctl(b, "mission", "apply", "round.yaml", "--yes")
		// Opening it for writing too does not wait for the other side.
		holder, err := os.OpenFile(filepath.Join(f.dir, "pipe"), os.O_RDWR, 0)
		check(b, err)
		pipe, err := os.Open(holder.Name())
		check(b, err)
		p := f.inside(b, noBypass+fmt.Sprintf(`exec 3>pipe; trap "" HUP INT TERM; (setsid sleep 180 &)
			curl -sS --proxytunnel %s & curl -sS --noproxy '*' %[1]s & wait`, s.URL), "--mission", name)
		await(b, "both connections", func() bool { return len(opened) == 2 || p.ended() })
		if p.ended() {
			b.Fatal(p.output())
		}
		_, _ = <-opened, <-opened
		check(b, holder.Close())

		start := time.Now()
		cancel := f.start(b, filepath.Join(bin, "cainctl"), "mission", "cancel", name, "--yes")
		_, err = io.Copy(io.Discard, pipe)
		_, _ = <-closed, <-closed
		samples = append(samples, millisecondsSince(start))

		check(b, err)
		check(b, pipe.Close())
		cancel.succeeds()
		p.wait()
	}
	p99 := percentile(samples, 99)
	report(b, p99 <= 200, "cancellation, %d times: median %.0f ms, p99 %.0f ms; target: a p99 of at most 200 ms", *rounds, percentile(samples, 50), p99)
}

func BenchmarkDownload(b *testing.B) {
	const pieces, pairs = 1024, 5
	f := quickstart(b, nil)
	piece := make([]byte, 1<<20)
	s := serve(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(pieces*len(piece)))
		for range pieces {
			_, _ = w.Write(piece) // curl fails if any is missing
		}
	})
	f.allow(b, s.pattern())
	speed := func(p *process) float64 {
		perSecond, err := strconv.ParseFloat(p.succeeds(), 64)
		check(b, err)
		return perSecond / 1e6
	}
	for _, way := range [][2]string{{"a tunnel", "--proxytunnel"}, {"plain HTTP", ""}, {"a forwarded port", "--noproxy '*'"}} {
		script := noBypass + "curl -fsS -o /dev/null -w %{speed_download} " + way[1] + " " + s.URL
		var direct, proxied, ratios []float64
		for i := range pairs {
			direct, proxied = append(direct, speed(f.outside(b, script))), append(proxied, speed(f.inside(b, script)))
			ratios = append(ratios, proxied[i]/direct[i])
		}
		ratio := percentile(ratios, 50)
		report(b, ratio >= 0.5, "download by %s: %.0f MB/s against %.0f MB/s directly, median ratio %.2f; target: at least 0.5",
			way[0], percentile(proxied, 50), percentile(direct, 50), ratio)
	}
}
