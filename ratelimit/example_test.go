package ratelimit_test

import (
	"context"
	"fmt"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func Example() {
	limiter := ratelimit.NewMemory()
	defer limiter.Close()
	quotas := []ratelimit.Counter{{Name: "erika", Limit: ratelimit.Limit{Count: 2, Window: time.Hour}}}
	for range 3 {
		verdict, err := limiter.Admit(context.Background(), "https://example.com", ratelimit.Precondition{}, quotas)
		fmt.Println("admitted:", err == nil && verdict.Wait == 0)
	}
	// Output:
	// admitted: true
	// admitted: true
	// admitted: false
}
