package lockdown

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzFormCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(body string) { passes("multipart/form-data, "+encoded, body) }, "a=1&", "%", "%zz&", "rest", "name=rest")
}
