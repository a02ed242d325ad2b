package schema

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Each case is the schema of an argument "v": as the plugin gives it, as it is
// published, and a value as it is sent and as it goes upstream.
var repairs = []struct{ given, published, sent, forwarded string }{
	{`{"type":"object","properties":[],"default":[]}`, `{"type":"object","default":{},"properties":{},"additionalProperties":true}`, `"{\"a\":1}"`, `{"a":1}`},
	{`{"type":"array"}`, `{"type":"array","items":{"type":"string","description":"Takes any JSON value."}}`, `[1,{},null]`, `[1,{},null]`},
	{`{"type":"array","items":[{"type":"integer"},{"type":"string"}]}`, `{"type":"array","items":{"type":"string","description":"Takes any JSON value."}}`, `[1,"a"]`, `[1,"a"]`},
	{`{"type":"mixed"}`, `{"type":"string","description":"Takes any JSON value."}`, `{"a":1}`, `{"a":1}`},
	{`[]`, `{"type":"string","description":"Takes any JSON value."}`, `5`, `5`},
	{`"int"`, `{"type":"integer"}`, `"5"`, `5`},
	{`{"type":"date-time"}`, `{"type":"string","description":"A date and time, such as 2026-03-31T14:30:00."}`, `"2026-01-02"`, `"2026-01-02T00:00:00"`},
	{`{"type":"string","format":"ip","context":["edit"],"default":null}`, `{"type":"string","description":"Format: ip."}`, `"::1"`, `"::1"`},
	{`{"type":["null","integer","string"]}`, `{"type":"integer","description":"May also be of type string."}`, `"5"`, `"5"`},
	{`{"type":["integer","boolean"]}`, `{"type":"integer","description":"May also be of type boolean."}`, `"true"`, `true`},
	{`{"const":"on"}`, `{"type":"string","enum":["on"]}`, `"ON"`, `"on"`},
	{`{"type":"integer","enum":[301,302]}`, `{"type":"integer","description":"One of 301, 302."}`, `"302"`, `302`},
	{`{"type":"string","enum":["","a"],"description":"Mode."}`, `{"type":"string","description":"Mode. One of \"\", \"a\"."}`, `""`, `""`},
	{`{"type":"string","enum":[]}`, `{"type":"string"}`, `"x"`, `"x"`},
	{
		`{"type":["boolean","array"],"items":{"type":"string","enum":{"post":"post","page":"page"}}}`,
		`{"type":"boolean","description":"May also be of type array."}`, `["Page"]`, `["page"]`,
	},
	{
		`{"type":"array","default":"publish","enum":["publish","draft"]}`,
		`{"type":"array","default":["publish"],"items":{"type":"string","enum":["publish","draft"]}}`, `"draft"`, `["draft"]`,
	},
	{`{"type":"integer","minimum":0,"exclusiveMinimum":true,"exclusiveMaximum":10,"default":0}`, `{"type":"integer","minimum":1,"maximum":9}`, `9`, `9`},
	{
		`{"type":"object","properties":{"raw":{"type":"string"},"rendered":{"type":"string","readonly":true}}}`,
		`{"type":"string","description":"May also be of type object."}`, `"Hello"`, `"Hello"`,
	},
	{
		`{"type":["object","array"],"oneOf":[{"type":"array","items":{"type":"integer"}},{"type":"object","properties":{"terms":{"type":"array"}}}]}`,
		`{"type":"array","description":"May also be of type object.","items":{"type":"integer"}}`, `"3,4"`, `[3,4]`,
	},
	{`{"anyOf":[{"const":"a"},{"const":"b"},{"type":"null"}]}`, `{"type":"string","enum":["a","b"]}`, `"b"`, `"b"`},
	{
		`{"properties":{"a":{"type":"string","required":true},"b":{"type":"bool"}},"required":{"1":"b"},"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"boolean"}},"required":["a","b"],"additionalProperties":false}`,
		`{"a":1,"b":1}`, `{"a":"1","b":true}`,
	},
	{`{"$ref":"#/$defs/a~1b","description":"Mine."}`, `{"type":"integer","description":"Mine."}`, `"1"`, `1`},
	{`{"allOf":[{"$ref":"#/$defs/a~1b"},{"maximum":3}]}`, `{"type":"integer","description":"Theirs.","maximum":3}`, `3`, `3`},
	{`{"$ref":"#"}`, `{"type":"object","properties":{},"additionalProperties":true}`, `{"v":{}}`, `{"v":{}}`},
}

func withArgument(v string) string {
	return `{"type":"object","$defs":{"a/b":{"type":"integer","description":"Theirs."}},"properties":{"v":` + v + `}}`
}

func mustRepair(t *testing.T, given string) *Schema {
	t.Helper()
	s, err := Repair(jsontext.Value(given))
	if err != nil {
		t.Fatalf("%s: %v", given, err)
	}
	wantPortable(t, s)
	return s
}

func wantPublished(t *testing.T, s *Schema, want string) {
	t.Helper()
	if got, err := json.Marshal(s); err != nil || string(got) != want {
		t.Errorf("published %s (%v)\n     want %s", got, err, want)
	}
}

func wantPortable(t *testing.T, s *Schema) {
	t.Helper()
	published, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(published))
	compiler := jsonschema.NewCompiler()
	if err == nil {
		err = compiler.AddResource("urn:tool", document)
	}
	if err == nil {
		_, err = compiler.Compile("urn:tool")
	}
	if err != nil {
		t.Fatalf("%s is not JSON Schema: %v", published, err)
	}
	var walk func(*Schema)
	walk = func(s *Schema) {
		if (s.Type == TypeArray) != (s.Items != nil) || s.Enum != nil && s.Type != TypeString || strings.Contains(fmt.Sprintf("%q", s.Enum), ` ""`) {
			t.Errorf("Gemini refuses %s", published)
		}
		if s.Items != nil {
			walk(s.Items)
		}
		for _, p := range s.Properties {
			walk(p.Schema)
		}
	}
	walk(s)
}

func TestRepairArgument(t *testing.T) {
	for _, c := range repairs {
		s := mustRepair(t, withArgument(c.given))
		wantPublished(t, s.Properties[0].Schema, c.published)
		wantArgs(t, s, `{"v":`+c.sent+`}`, `{"v":`+c.forwarded+`}`)
	}
}

func TestRepairEmpty(t *testing.T) {
	for _, given := range []string{``, `null`, `[]`, `{}`, `true`, `{"type":"object"}`, `{"type":"object","properties":[],"required":false}`, `{"type":"null"}`} {
		wantPublished(t, mustRepair(t, given), `{"type":"object","properties":{},"additionalProperties":false}`)
	}
}

func TestRepairRootAlternatives(t *testing.T) {
	s := mustRepair(t, `{"oneOf":[
		{"properties":{"by":{"const":"id"},"id":{"type":"integer"}},"required":["by","id"]},
		{"properties":{"by":{"const":"slug"},"slug":{"type":"string"}},"required":["by","slug"]}]}`)
	wantPublished(t, s, `{"type":"object","properties":{"by":{"type":"string","enum":["id","slug"]},`+
		`"id":{"type":"integer"},"slug":{"type":"string"}},"required":["by"],"additionalProperties":false}`)
}

func TestRepairedSchemaSendsOnlyWhatWasGiven(t *testing.T) {
	s := mustRepair(t, `{"additionalProperties":true,"properties":{"content":{"type":"string","default":""},"a[b]":{},"id":{"readonly":true},
		"file":{"type":"object","properties":{"path":{"type":"string"}}}}}`)
	wantArgs(t, s, `{"file":{"mode":1}}`, `{"file":{"mode":1}}`)
	wantRefusal(t, s, `{"_method":"DELETE"}`, "the known ones are content, file")
	wantRefusal(t, s, `{"file":{"path":"a","PATH":"b"}}`, `"file.PATH" is not known`)
}

func TestRepairKeepsAFreeRootOnlyWhenAsked(t *testing.T) {
	wantArgs(t, mustRepair(t, `{"type":"object","additionalProperties":{"type":"integer"}}`), `{"a":"1"}`, `{"a":1}`)
	wantRefusal(t, mustRepair(t, `{"type":"object"}`), `{"a":1}`, "there are none to give")
}

func TestRepairAs(t *testing.T) {
	s, err := RepairAs("input", jsontext.Value(`{"type":"integer"}`))
	if err != nil {
		t.Fatal(err)
	}
	wantArgs(t, s, `{"input":"4"}`, `{"input":4}`)
	wantRefusal(t, s, `{}`, "is required")
}

func TestRepairRefuses(t *testing.T) {
	var doubling []string
	for i := range 14 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	for given, want := range map[string]string{
		`{"type":"string"}`: "does not describe an object",
		`{"type":`:          "not valid JSON",
		withArgument(`{"$ref":"https://example.com/a.json"}`):                          "never fetched",
		withArgument(`{"$ref":"#/$defs/none"}`):                                        "points to nothing",
		`{"required":["a b"]}`:                                                         `required argument "a b"`,
		withArgument(strings.Repeat(`{"items":`, 40) + `{}` + strings.Repeat(`}`, 40)): "levels deep",
		`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(doubling, ",") + `,"d14":{}}}`: "once its references are followed",
	} {
		if _, err := Repair(jsontext.Value(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", brief([]byte(given)), err, want)
		}
	}
}

func FuzzRepair(f *testing.F) {
	for _, c := range repairs {
		f.Add(withArgument(c.given), `{"v":`+c.sent+`}`)
	}
	f.Fuzz(func(t *testing.T, given, sent string) {
		s, err := Repair(jsontext.Value(given))
		if err != nil {
			return
		}
		wantPortable(t, s)
		if args, err := s.Check(jsontext.Value(sent)); err == nil && !args.JSON().IsValid() {
			t.Errorf("forwards %s", args.JSON())
		}
	})
}
