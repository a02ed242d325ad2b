package mcp

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzParseCost(f *testing.F) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{`
	costtest.Fuzz(f, 100, func(body string) { _, _, _ = Parse(http.Header{}, []byte(body)) },
		call+`«"k№":1,»"name":"a"}}`, call+`"name":"a","arguments":{«"k№":[],»"a":1}}}`, call+`"_meta":{«"k№":1,»"a":1}}}`, "[«1,»1]", "«[»«]»", `{"«a»":1}`)
}
