package wordpress

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzAnswerCost(f *testing.F) {
	costtest.Fuzz(f, 100, func(body string) {
		_ = (&Response{Status: 200, Body: []byte(body)}).check()
		PlainText(body)
	}, "[", "{", "[1]", `["`, `["«[{»`, `["\`, `[«1,»`, "<", "<a ", "&a", `{"code":1,"message":"«<b>»","data":{"params":{«"k№":"a",»"a":"b"}}}`)
}
