package provider

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Limits on a request.
const (
	MaxBody      = 32 << 20 // bytes, both as sent and decompressed
	maxDepth     = 128
	maxValues    = 500_000
	maxModelName = 128
	maxChoices   = 128     // n or candidateCount
	maxSearches  = 1000    // so that no bound overflows
	maxCount     = 1 << 53 // of tokens
)

// ErrTooLarge marks a request that is past a limit of size.
var ErrTooLarge = errors.New("the request is too large")

// ReadBody reads and decompresses a request's body. Parse calls it; a free route needs nothing more.
func ReadBody(header http.Header, body io.Reader) ([]byte, error) {
	data, err := readAll(body)
	if err != nil {
		return nil, err
	}
	var plain io.ReadCloser
	switch strings.ToLower(strings.TrimSpace(strings.Join(header.Values("Content-Encoding"), ","))) {
	case "", "identity":
		return data, nil
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(bytes.NewReader(data))
	case "deflate":
		plain, err = zlib.NewReader(bytes.NewReader(data))
	case "zstd": // Codex
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBody)); err == nil {
			plain = decoder.IOReadCloser()
		}
	default:
		return nil, errors.New("the body's Content-Encoding must be gzip, deflate, zstd or none")
	}
	if err != nil {
		return nil, fmt.Errorf("decompressing the body: %w", err)
	}
	defer plain.Close()
	return readAll(plain)
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBody+1))
	switch {
	case len(data) > MaxBody || errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, MaxBody>>20)
	case err != nil:
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	return data, nil
}
