package policy_test

import (
	"fmt"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A call passes only if the site allows its tiers and the credential was granted them.
func Example() {
	access := policy.Access{Allowed: policy.Read | policy.Write | policy.Publish, Granted: policy.Read | policy.Write, Trusted: true}
	edit := policy.Need{Tool: "update_post", Base: policy.Write}
	fmt.Printf("%q\n", access.Decide(edit))
	edit.Added = policy.Publish
	fmt.Printf("%q\n", access.Decide(edit))
	// Output:
	// ""
	// "tier_not_granted"
}

func ExampleExposure_Addresses() {
	fmt.Println(policy.Masked.Addresses("Write to jane@example.com"))
	// Output: Write to j***@example.com
}
