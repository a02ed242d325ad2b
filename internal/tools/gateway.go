package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// Gateway is what the tools that are about the gateway itself need of it.
type Gateway interface {
	Overview(ctx context.Context) Overview
	// Client is what the calling agent is called.
	Client() string
	// Live tells which of some connections have not ended.
	Live(ctx context.Context, connections []string) (map[string]bool, error)
	Jobs
	Sets
}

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

// Jobs runs one caller's calls in the background.
type Jobs interface {
	// CheckJob refuses at once what the job would be refused anyway, and gives its tool.
	CheckJob(ctx context.Context, tool string, arguments jsontext.Value) (*Tool, error)
	StartJob(ctx context.Context, tool string, arguments jsontext.Value) (Result, error)
	JobStatus(ctx context.Context, id string, wait bool) (Result, error)
	CancelJob(ctx context.Context, id string) (Result, error)
}
