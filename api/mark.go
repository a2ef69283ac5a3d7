package api

// MarkArgs journals the record that ends an export.
type MarkArgs struct {
	// Challenge lets whoever chose it distinguish this export from an older one.
	Challenge string `json:"challenge,omitzero"`
}

// Validate checks the arguments' form.
func (a *MarkArgs) Validate() error { return DispatchOptions{Challenge: a.Challenge}.validate() }
