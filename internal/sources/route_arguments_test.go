package sources

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

func TestARouteRefusesArgumentsThatCannotWork(t *testing.T) {
	for words, route := range map[string]Route{
		`the type "text"`:     {Arguments: []Argument{{Name: "a", Type: "text"}}},
		`"_method" cannot`:    {Arguments: []Argument{{Name: "_method", Type: "string"}}},
		`"rest_route" cannot`: {Fixed: schema.Args{"rest_route": []byte(`"/"`)}},
		"A is given twice":    {Arguments: []Argument{{Name: "A", Type: "string"}}, Fixed: schema.Args{"a": []byte("1")}},
		"part of the path":    {Fixed: schema.Args{"id": []byte("1")}},
	} {
		route.Name, route.Method, route.Path = "tool", "POST", "/acme/v1/{id}"
		if err := route.Check(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want an error with %q, got %v", words, err)
		}
	}
}
