package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// Jobs runs one caller's calls in the background.
type Jobs interface {
	Start(ctx context.Context, tool string, arguments jsontext.Value) (Result, error)
	Status(ctx context.Context, id string) (Result, error)
	Cancel(ctx context.Context, id string) (Result, error)
}
