package forecast

// ErrorClass says how an outcome compared with its forecast.
type ErrorClass string

// The classes. An effect was predicted if its probability was at least half.
const (
	AsPredicted    ErrorClass = "AS_PREDICTED"
	OverPredicted  ErrorClass = "OVER_PREDICTED"  // a predicted effect was absent
	UnderPredicted ErrorClass = "UNDER_PREDICTED" // an effect was seen that was not predicted
	NotObserved    ErrorClass = "NOT_OBSERVED"
)

// Divergence says how far an outcome went beyond its forecast.
type Divergence string

// The divergences.
const (
	DivergenceNone     Divergence = "NONE"
	DivergenceMinor    Divergence = "MINOR"
	DivergenceMaterial Divergence = "MATERIAL" // an effect was seen that was forecast under 1,000 bp
)

// A PredictionError scores one forecast.
type PredictionError struct {
	Class ErrorClass `json:"class"`
	// BrierBP is the mean of (p−o)² over the scored effects, if there are any.
	BrierBP           *int64     `json:"brier_bp,omitzero"`
	Divergence        Divergence `json:"divergence"`
	ObservationDigest string     `json:"observation_digest,omitzero"`
	// CorpusEntry is the head of the tenant's corpus with this outcome added.
	CorpusEntry string `json:"corpus_entry,omitzero"`
}
