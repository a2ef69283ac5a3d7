package forecast

// CommandRules are the "command:" selectors of one version of a mission, and its exemptions of commands.
// Only the leader sees a command line, so it is the leader that matches them.
type CommandRules struct {
	MissionDigest string
	// Selectors and Exemptions are sorted, without repeats.
	Selectors, Exemptions []string
}

// CommandMatches are those of a version's CommandRules that a line matches. Each list is sorted.
type CommandMatches struct {
	MissionDigest string   `json:"mission_digest"`
	Matched       []string `json:"matched,omitempty"`
	// Possible might match, by a word that is only known when the line runs.
	Possible []string `json:"possible,omitempty"`
	// Exempt are the exemptions that certainly match a command of the line.
	Exempt []string `json:"exempt,omitempty"`
	// Rest is set if some commands are exempt, and others are not.
	Rest *Rest `json:"rest,omitzero"`
}

// A Rest is what a line does without its exempt commands. Its fields mean what they do in
// Assessment and CommandMatches. Its targets are those of the line that are not Exempt.
type Rest struct {
	Effects      []string `json:"effects"`
	Programs     []string `json:"programs,omitempty"`
	Hazards      []Hazard `json:"hazards,omitempty"`
	Pushes       bool     `json:"pushes,omitzero"`
	Irreversible bool     `json:"irreversible,omitzero"`
	Matched      []string `json:"matched,omitempty"`
	Possible     []string `json:"possible,omitempty"`
}
