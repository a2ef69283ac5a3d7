package logstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/consensus/boltstore"
	"github.com/cain42/cain/internal/consensus/segments"
	"github.com/cain42/cain/internal/consensus/storefile"
)

// A Kind names a backend, as the setting log_store does.
type Kind string

// The backends.
const (
	Bolt     Kind = "bolt"
	Segments Kind = "segments"
)

func (k Kind) open(dir string, segmentBytes int64) (backend, error) {
	switch k {
	case Bolt:
		return boltstore.Open(dir)
	case Segments:
		return segments.Open(dir, segmentBytes)
	}
	return nil, fmt.Errorf("there is no log store %q", k)
}

// kindIn returns the kind of store that dir has, or "" if it has none.
func kindIn(dir string) (Kind, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var hasBolt, hasSegments bool
	for _, file := range files {
		hasBolt = hasBolt || file.Name() == boltstore.File
		hasSegments = hasSegments || filepath.Ext(file.Name()) == segments.Suffix
	}
	var state struct {
		Format int `json:"format"`
	}
	switch err := storefile.ReadState(dir, &state); {
	case errors.Is(err, fs.ErrNotExist) && (hasBolt || hasSegments):
		return "", storefile.Damaged(dir, "it has a log, but %s is gone", storefile.State)
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case state.Format == boltstore.Format && !hasSegments:
		return Bolt, nil
	case state.Format == segments.Format && !hasBolt:
		return Segments, nil
	case state.Format > boltstore.Format:
		return "", fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade this node", filepath.Join(dir, storefile.State), state.Format, boltstore.Format)
	}
	return "", fmt.Errorf("%s has files of both log stores, bolt and segments, and either may lack the node's latest votes; replace the node", dir)
}
