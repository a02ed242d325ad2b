package tools

// Overview is what the gateway tells a caller of itself.
type Overview struct {
	Door      string
	Catalogue *Catalogue
	Limits    Limits
	Approval  []string // the tiers and tools whose calls wait for a person
	ReadOnly  bool     // changes are paused
}

// Limits are those that an agent can plan around.
type Limits struct {
	Calls          []string `json:"calls"`
	RequestBytes   int64    `json:"request_bytes"`
	TimeoutSeconds float64  `json:"timeout_seconds"`
}
