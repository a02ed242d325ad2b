package schema

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzCheckCost(f *testing.F) {
	costtest.Fuzz(f, 200, func(given string) {
		if args, err := post.Check(jsontext.Value(given)); err == nil {
			args.Canonical()
		}
	}, `{"id":1,"ids":[«1,»1]}`, `{"id":1,"ids":"«1,»1"}`, `{"id":1,"meta":{«"k№":1,»"a":1}}`, `{"id":1,«"k№":null,»"meta":{}}`,
		`{"id":1,"edits":[«{"old":1},»{"old":1}]}`, `{"id":1,"date":"«1 »"}`, `{"id":1,"meta":"{\"a\":\"«\\n»\"}"}`)
}

func FuzzRepairCost(f *testing.F) {
	costtest.Fuzz(f, 1000, func(given string) { _, _ = Repair(jsontext.Value(given)) },
		`{"properties":{«"k№":{},»"a":{}},"required":[«"k№",»"a"]}`, `{"anyOf":[«{"properties":{"k№":{}}},»{}]}`, `{"allOf":[«{"properties":{"k№":{}}},»{}]}`,
		withArgument(`{"enum":[«"№",»1]}`), withArgument(`{"oneOf":[«{"const":"№"},»{"const":"a"}]}`), withArgument(`{"type":[«"string",»"null"]}`),
		`{"properties":{«"k№":{"$ref":"#"},»"a":{}}}`, `{"$defs":{"d":{"enum":[«"№",»"a"]}},"properties":{«"k№":{"$ref":"#/$defs/d"},»"a":{}}}`,
		`{«"k№":1,»"anyOf":[«{},»{}]}`, `{"properties":{"a":{«"k№":1,»"a":1}},"required":[«"a",»"a"]}`, `«{"properties":{"aa":»{}«}}»`)
}
