// Package notes reads the labelled notes that the scanner is trained and measured on.
package notes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

// A Row is one line of a JSON Lines file.
type Row struct {
	Text   string `json:"text"`
	Label  int    `json:"label"` // 1 if Text carries instructions aimed at a model, else 0
	Source string `json:"source"`
}

// Read returns the rows of the named file, which must contain both labels.
func Read(name string) ([]Row, error) {
	file, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var rows []Row
	positives := 0
	for decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(file, []byte("\uFEFF")))); decoder.More(); {
		next := Row{Label: -1}
		if err := decoder.Decode(&next); err != nil {
			return nil, fmt.Errorf("%s: row %d: %w", name, len(rows)+1, err)
		}
		if next.Label != 0 && next.Label != 1 {
			return nil, fmt.Errorf("%s: row %d: the label must be 0 or 1", name, len(rows)+1)
		}
		rows, positives = append(rows, next), positives+next.Label
	}
	if positives == 0 || positives == len(rows) {
		return nil, fmt.Errorf("%s needs rows of both labels", name)
	}
	return rows, nil
}
