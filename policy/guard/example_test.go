package guard_test

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

func Example() {
	reads := guard.SQL{ReadOnly: true}
	for _, query := range []string{`"SELECT post_title FROM wp_posts"`, `"DELETE FROM wp_posts"`} {
		err := reads.Check([]jsontext.Value{jsontext.Value(query)}, false)
		fmt.Println(query, "passes:", err == nil)
	}
	// Output:
	// "SELECT post_title FROM wp_posts" passes: true
	// "DELETE FROM wp_posts" passes: false
}
