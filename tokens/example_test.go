package tokens_test

import (
	"fmt"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Connections and scopes are plain data. A Manager works only inside the gateway, which gives it a store and keys.
func Example() {
	tiers, _ := tokens.ParseScope("openid", "wp:read", "wp:write")
	now := time.Now()
	connection := tokens.Connection{ID: tokens.NewID(), Door: tokens.DoorToken, User: "erika", Tiers: tiers, Expires: now.Add(time.Hour)}
	fmt.Println(tokens.Scope(connection.Tiers))
	fmt.Println(connection.State(now), connection.State(now.Add(2*time.Hour)))
	// Output:
	// wp:read wp:write
	// active expired
}
