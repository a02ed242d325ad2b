package lockdown_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/caddywpmcp/caddy-wpmcp/policy/lockdown"
)

func Example() {
	lock := lockdown.New(lockdown.Endpoints{Routes: []string{"/acme/v1/mcp"}})
	for _, target := range []string{"/about/", "/xmlrpc.php", "/?rest_route=/acme/v1/mcp"} {
		fmt.Printf("%s: %q\n", target, lock.Check(httptest.NewRequest(http.MethodPost, target, nil), ""))
	}
	// Output:
	// /about/: ""
	// /xmlrpc.php: "XML-RPC"
	// /?rest_route=/acme/v1/mcp: "a plugin's endpoint"
}
