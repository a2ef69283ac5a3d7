package load

import (
	"math"
	"sync/atomic"
	"time"
)

// Buckets are about 1% wide, and reach from a microsecond to over an hour.
const (
	bucketsPerDoubling = 64
	doublings          = 32
)

// A Histogram counts latencies in constant space. It is safe for concurrent use.
type Histogram struct {
	buckets [doublings * bucketsPerDoubling]atomic.Int64
}

// Add counts one latency.
func (h *Histogram) Add(latency time.Duration) {
	bucket := int(math.Log2(float64(max(latency, time.Microsecond))/float64(time.Microsecond)) * bucketsPerDoubling)
	h.buckets[min(bucket, len(h.buckets)-1)].Add(1)
}

func upperBound(bucket int) time.Duration {
	return time.Duration(math.Exp2(float64(bucket+1)/bucketsPerDoubling) * float64(time.Microsecond))
}

// Count returns how many latencies there are.
func (h *Histogram) Count() (count int64) {
	for i := range h.buckets {
		count += h.buckets[i].Load()
	}
	return count
}

// Quantile returns the latency that a share q of all are below, or 0 if there are none.
func (h *Histogram) Quantile(q float64) time.Duration {
	left := max(int64(math.Ceil(q*float64(h.Count()))), 1)
	for i := range h.buckets {
		if left -= h.buckets[i].Load(); left <= 0 {
			return upperBound(i)
		}
	}
	return 0
}

// A Bar counts the latencies from the last bar's limit up to its own.
type Bar struct {
	Below time.Duration
	Count int64
}

// Bars returns two bars for each doubling, from the first that has any to the last.
func (h *Histogram) Bars() (bars []Bar) {
	const width = bucketsPerDoubling / 2
	for first, left := 0, h.Count(); left > 0 && first < len(h.buckets); first += width {
		bar := Bar{Below: upperBound(first + width - 1)}
		for i := range width {
			bar.Count += h.buckets[first+i].Load()
		}
		if left -= bar.Count; bar.Count > 0 || len(bars) > 0 {
			bars = append(bars, bar)
		}
	}
	return bars
}
