package tools

import (
	"context"
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// MaxResult is the most bytes in a result. A model's context holds far less, but a plugin's tool may return an image.
const MaxResult = 4 << 20

// Limit holds a tool's result to MaxResult, and makes room to send it. changed says that the call changed something,
// which must be reported whatever the size.
func (c *Call) Limit(ctx context.Context, result Result, changed bool) (Result, error) {
	const (
		copies  = 3       // The reply holds it again, quoted.
		wrapper = 4 << 10 // job_status puts this much around a result of the full size.
	)
	size := len(result.JSON) + len(result.Content)
	if size <= MaxResult+wrapper {
		if changed {
			memory.From(ctx).MustFinish()
		}
		return result, memory.Need(ctx, memory.Result, copies*size)
	}
	over := fmt.Sprintf("has %d bytes, and the limit is %d MiB", size, MaxResult>>20)
	if changed {
		short, err := Reply(map[string]string{"note": "The call was made, so do not repeat it. Its result is left out: it " + over + ". Use a tool that reads to see what changed."})
		short.IsError = result.IsError
		return short.Result, err
	}
	advice := "Ask for less at once, with the tool's own arguments for filtering or paging."
	if perPage := c.Args.Int("per_page"); perPage > 1 {
		advice = fmt.Sprintf("Pass per_page: %d or fewer, and read the rest with page.", max(perPage*MaxResult/size/2, 1))
	}
	return Result{}, fault.ResultTooLarge.Errorf("The result %s. %s", over, advice)
}
