package rule_test

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

func Example() {
	deny, err := rule.Compile(`tool == "trash_post" && args.id == 1`)
	if err != nil {
		panic(err)
	}
	fmt.Println(deny.Matches(rule.NewInput(rule.Facts{Tool: "trash_post", Args: map[string]jsontext.Value{"id": jsontext.Value("1")}})))
	// Output: true <nil>
}
