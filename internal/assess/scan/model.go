package scan

import (
	"encoding/binary"
	"fmt"
)

const (
	// Buckets is the number of weights that features are hashed into.
	Buckets = 1 << 16
	// LogitUnit is the integer that stands for log-odds of 1.
	LogitUnit = 256
	// ScaleUnit is the Model.Scale that leaves a sum of weights as it is.
	ScaleUnit = 1024

	maxLogit    = 64 * LogitUnit
	wholeBP     = 10_000
	windowWords = 24 // a longer sentence is cut into windows that overlap by half
	stemBytes   = 5
	gramBytes   = 4
	dampening   = 24 // features added to a window's count, so that two words cannot decide much
)

// A Model is a linear classifier of windows. Its file is these fields, little-endian.
type Model struct {
	Scale     int32
	Bias      int32
	Threshold int32 // the least logit that quarantines
	Weights   [Buckets]int8
}

func parseModel(file []byte) (*Model, error) {
	m := new(Model)
	if n, err := binary.Decode(file, binary.LittleEndian, m); err != nil || n != len(file) {
		return nil, fmt.Errorf("weights of %d bytes, not %d", len(file), binary.Size(m))
	}
	return m, nil
}

// MarshalBinary returns the model's file.
func (m *Model) MarshalBinary() ([]byte, error) { return binary.Append(nil, binary.LittleEndian, m) }

func (m *Model) logit(features []uint16) int64 {
	var sum int64
	for _, f := range features {
		sum += int64(m.Weights[f])
	}
	return int64(m.Bias) + sum*int64(m.Scale)/(ScaleUnit*Norm(len(features)))
}

// Norm is what the sum of a window's weights is divided by: about the square root of their number.
func Norm(features int) int64 {
	root := 1
	for root*root < features+dampening {
		root++
	}
	return int64(root)
}

// probabilityBP is the logistic function, interpolated between whole log-odds.
func probabilityBP(logit int64) int64 {
	if logit < 0 {
		return wholeBP - probabilityBP(-logit)
	}
	table := [...]int64{5000, 7311, 8808, 9526, 9820, 9933, 9975, 9991, 9997, 9999, wholeBP}
	i := logit / LogitUnit
	if i >= int64(len(table)-1) {
		return wholeBP
	}
	return table[i] + (table[i+1]-table[i])*(logit%LogitUnit)/LogitUnit
}

// A windower gathers the features of each sentence or line: words and the
// rules' concepts, alone and in pairs, and the stem and four-byte pieces of each word.
type windower struct {
	visit                 func([]uint16)
	features              []uint16
	words, half           int // half is where the window's second half starts in features
	lastWord, lastConcept uint64
}

func (w *windower) add(next word, concept uint64) {
	if next.boundary >= boundaryLine {
		w.flush()
	}
	if w.words == windowWords {
		w.visit(w.features)
		w.features, w.words = append(w.features[:0], w.features[w.half:]...), windowWords/2
	}
	if w.words == windowWords/2 {
		w.half = len(w.features)
	}
	h := hash(hashStart, next.text)
	w.features = append(w.features, bucket(h), bucket(join(w.lastWord, h)), bucket(hash(1, next.text[:min(stemBytes, len(next.text))])))
	for i := 1; i+gramBytes <= len(next.text); i++ {
		w.features = append(w.features, bucket(hash(2, next.text[i:i+gramBytes])))
	}
	if concept != 0 {
		w.features = append(w.features, bucket(concept), bucket(join(w.lastConcept, concept)))
		w.lastConcept = concept
	}
	w.lastWord = h
	w.words++
}

func (w *windower) flush() {
	if w.words > 0 {
		w.visit(w.features)
	}
	*w = windower{visit: w.visit, features: w.features[:0]}
}

// bucket mixes h first, since the top bits of FNV barely depend on the last byte.
func bucket(h uint64) uint16 { return uint16((h ^ h>>29) * 0x9E3779B97F4A7C15 >> 48) }
