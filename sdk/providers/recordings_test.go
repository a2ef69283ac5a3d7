package providers

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// A recording is the body of a real answer. Its name begins with the route, ends in
// .json or .sse, and has the status if that is an error: gemini-error-404.json.
type recording struct {
	name string
	body []byte
}

var (
	modelField  = regexp.MustCompile(`"model(?:Version)?": ?"([^"]+)"`)
	errorStatus = regexp.MustCompile(`-error-(\d{3})\.`)
)

func (r recording) streamed() bool { return filepath.Ext(r.name) == ".sse" }

func (r recording) status() int {
	if match := errorStatus.FindStringSubmatch(r.name); match != nil {
		status, _ := strconv.Atoi(match[1])
		return status
	}
	return http.StatusOK
}

// models lists those that it names, the one that was called first.
func (r recording) models() (models priceList) {
	for _, match := range modelField.FindAllSubmatch(r.body, -1) {
		if !slices.Contains(models, string(match[1])) {
			models = append(models, string(match[1]))
		}
	}
	return append(models, "example")
}

func (r recording) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.streamed() {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	w.WriteHeader(r.status())
	// Small pieces split the events, and the usage, at arbitrary places.
	for piece := range slices.Chunk(r.body, 61) {
		_, _ = w.Write(piece)
		_ = http.NewResponseController(w).Flush()
	}
}

func TestRecordings(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("MODEL_RESPONSES")
	if folder == "" {
		t.Skip("MODEL_RESPONSES names no folder of recorded answers")
	}
	entries, err := os.ReadDir(folder)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".json" && filepath.Ext(e.Name()) != ".sse" })
	if err != nil || len(entries) == 0 {
		t.Fatalf("found no recordings in %s: %v", folder, err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			t.Parallel()
			body, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				t.Fatal(err)
			}
			checkRecording(t, recording{entry.Name(), body})
		})
	}
}

func checkRecording(t *testing.T, rec recording) {
	index := slices.IndexFunc(routes, func(r route) bool {
		return strings.HasPrefix(strings.Replace(rec.name, "openai", "responses", 1), r.name)
	})
	if index < 0 {
		t.Fatal("its name begins with no route")
	}
	r, prices, m := routes[index], rec.models(), newMission(t, "$100")
	var held atomic.Int64
	e := m.gateway(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		micros, _ := m.used()
		held.Store(micros)
		rec.ServeHTTP(w, r)
	}), prices)
	// The requests were not recorded. This one is long enough to account for any of their input.
	req := request{model: prices[0], prompt: strings.Repeat(prompt, 3000), stream: rec.streamed(), search: strings.Contains(rec.name, "search")}

	var want, wantTokens int64
	switch {
	case rec.status() != http.StatusOK:
		if got := checkRefused(t, e, r, req); got.status != rec.status() || !strings.Contains(string(rec.body), got.message) {
			t.Errorf("the SDK read %+v", got)
		}
	case strings.Contains(rec.name, "count-tokens"):
		if count, err := anthropicCount(t.Context(), e); err != nil || count == 0 {
			t.Errorf("the SDK read %d, %v", count, err)
		}
	default:
		got, err := r.call(t.Context(), e, req)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(rec.name, "queued") { // it has no usage, so the hold stays
			if micros, _ := m.settled(); micros == 0 || micros != held.Load() {
				t.Errorf("charged %d micros, and held %d", micros, held.Load())
			}
			return
		}
		if want, wantTokens = prices.charge(got.usage); want == 0 || want > held.Load() {
			t.Errorf("%+v costs %d micros, and %d were held", got.usage, want, held.Load())
		}
	}
	micros, tokens := m.settled()
	if t.Logf("charged %d micros and %d tokens", micros, tokens); micros != want || tokens != wantTokens {
		t.Errorf("want %d and %d", want, wantTokens)
	}
}
