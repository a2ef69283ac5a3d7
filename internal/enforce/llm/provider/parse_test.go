package provider

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

var refusals = []struct{ path, body, want string }{
	{chatPath, ``, "empty"},
	{chatPath, `[]`, "one JSON object"},
	{chatPath, `{"model":"m"}{"model":"n"}`, "one JSON object"},
	{chatPath, `{"model":"m","secret":`, "not valid JSON"},
	{chatPath, `{"model":"m","secret":[1,]}`, "not valid JSON"},
	{chatPath, "{\"model\":\"m\",\"a\":\"secret\xff\"}", "UTF-8"},
	{chatPath, `{"model":"m","a":` + strings.Repeat("[", maxDepth), "nested"},
	{chatPath, `{}`, "model's name"},
	{chatPath, `{"model":5}`, "must be a string"},
	{chatPath, `{"model":"m","mod\u0065l":"n"}`, "duplicate key"},
	{chatPath, `{"model":"m","a":[{"secret":1,"secret":2}]}`, "duplicate key"},
	{chatPath, `{"model":"m","Model":"n"}`, "duplicate key"},
	{chatPath, `{"model":"m","max_tokens":1,"max_toKenſ":9000}`, "duplicate key"},
	{chatPath, `{"model":"m","N":9}`, "letter case"},
	{chatPath, `{"model":"m","messages":[{"content":"a","Content":[{"type":"image_url"}]}]}`, "duplicate key"},
	{chatPath, `{"model":"m","n":"9"}`, "whole number"},
	{chatPath, `{"model":"m","n":129}`, "whole number"},
	{chatPath, `{"model":"m","n":-2}`, "whole number"},
	{chatPath, `{"model":"m","max_tokens":1.5}`, "whole number"},
	{chatPath, `{"model":"m","max_tokens":1e30}`, "whole number"},
	{chatPath, `{"model":"m","stream":"true"}`, "true or false"},
	{chatPath, `{"model":"m","stream":true,"stream_options":[]}`, "not an object"},
	{chatPath, `{"model":"m","service_tier":"a secret"}`, "not a valid name"},
	{responsesPath, `{"model":"m","background":true}`, "background"},
	{responsesPath, `{"model":"m","background":1}`, "true or false"},
	{messagesPath, `{"model":"m"}`, "required"},
	{messagesPath, `{"model":"m","max_tokens":-1}`, "whole number"},
	{messagesPath, `{"model":"m","max_tokens":1,"tools":[{"name":"a","Type":"web_fetch_20250910"}]}`, "letter case"},
	{geminiPath, `{"model":"models/n"}`, "different models"},
	{geminiPath, `{"generationConfig":{},"generation_config":{}}`, "duplicate key"},
	{geminiPath, `{"generation_config":{"candidateCount":1,"candidate_count":8}}`, "duplicate key"},
	{geminiPath, `{"generationConfig":[{"candidateCount":8}]}`, "not an object"},
	{geminiPath, `{"contents":[{"parts":[{"functionCall":{},"function_call":{}}]}]}`, "duplicate key"},
	{geminiPath, `{"tools":[[{"googleSearch":{}}]]}`, "must be an object"},
}

func TestRefusalsNameTheirCauseAndQuoteNothing(t *testing.T) {
	for _, c := range refusals {
		if _, err := parse(c.path, c.body); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.100s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestModelNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"gpt-5.5": true, "ft:m:team::a1": true, "Vendor/M_2@3": true, "@cf/vendor/m": true,
		"*": false, "m*": false, "a/../b": false, "/m": false, "m/": false, "a b": false, "m\n": false, "m?a": false,
		"a%2Fb": false, "[m]": false, "-m": false, "é": false, strings.Repeat("m", 129): false,
	} {
		if r, err := parse(chatPath, `{"model":`+strconv.Quote(name)+`}`); (err == nil) != valid || valid && r.Model != name {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestUntidyBodiesAreRead(t *testing.T) {
	for _, body := range []string{
		"\uFEFF{\r\n\t\"model\": \"m\",\r\n\t\"max_tokens\": 50\r\n}\r\n",
		`{"model":"m","max_tokens":50.0,"n":null,"tools":null,"stream":null}`,
		`{"model":"m","max_tokens":50,"messages":[{"content":"cut \ud83d"}]}`,
		`{"model":"m","max_tokens":50,"tools":[{"type":"function","function":{"parameters":{"properties":{"type":{},"Type":{}}}}}]}`,
	} {
		r := mustParse(t, chatPath, body)
		if _, most := r.OutputLimits(testModel()); most != 50 || r.Unbounded != "" {
			t.Errorf("%s: limit %d, unbounded %q", body, most, r.Unbounded)
		}
	}
}

func compress(t *testing.T, encoding string, data []byte) io.Reader {
	t.Helper()
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w, _ = gzip.NewWriterLevel(&out, gzip.BestSpeed)
	case "deflate":
		w, _ = zlib.NewWriterLevel(&out, zlib.BestSpeed)
	default:
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return &out
}

func TestCompressedBodiesAreBoundedByTheirFullSize(t *testing.T) {
	body := bodyFor(chatPath, `"max_tokens":5,"messages":[{"content":"`+strings.Repeat("word ", 10_000)+`"}]`)
	endpoint, huge := Route("POST", chatPath), make([]byte, MaxBody+1)
	for _, encoding := range []string{"gzip", "deflate", "zstd"} {
		header := http.Header{"Content-Encoding": {strings.ToUpper(encoding)}}
		r, err := Parse(endpoint, header, compress(t, encoding, []byte(body)))
		if err != nil || r.Bound(testModel(), 5).Input != int64(len(body))+1024 || string(r.Body(5)) != body {
			t.Errorf("%s: %v", encoding, err)
		}
		if _, err := ReadBody(header, compress(t, encoding, huge)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, too large: %v", encoding, err)
		}
		if _, err := ReadBody(header, strings.NewReader(body)); err == nil {
			t.Errorf("plain text passed for %s", encoding)
		}
	}
	for _, encodings := range [][]string{{"br"}, {"gzip", "gzip"}} {
		if _, err := ReadBody(http.Header{"Content-Encoding": encodings}, compress(t, "gzip", nil)); err == nil {
			t.Errorf("%s is accepted", encodings)
		}
	}
}

func TestLimitOnValuesLeavesOutTokenIDs(t *testing.T) {
	if _, err := parse(embeddingsPath, bodyFor(embeddingsPath, `"input":[`+strings.Repeat(`"",`, maxValues)+`""]`)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	body := bodyFor(embeddingsPath, `"input":[[`+strings.Repeat(`1,`, maxValues)+`1]]`)
	// A batch can have more tokens than one window.
	if b := mustParse(t, embeddingsPath, body).Bound(testModel(), 100); b.Input < maxValues || b.Output != 0 {
		t.Errorf("got %+v", b)
	}
}
