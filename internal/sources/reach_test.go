package sources

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func TestPatternsLeaveOutUnboundedTools(t *testing.T) {
	const text, free = `{"type":"string"}`, `{"type":"object"}`
	for _, c := range []struct{ name, about, properties, want string }{
		{"do", "", `"name":` + text + `,"arguments":` + free, "other tools"},
		{"do", "", `"operation":{"enum":["a","b"]},"params":{}`, "other tools"},
		{"many", "", `"steps":{"items":{"properties":{"action":` + text + `,"args":` + free + `}}}`, "other tools"},
		{"go", "", `"toolName":` + text, "other tools"},
		{"ask", "Calls the REST API.", `"route":` + text, "other tools"},
		{"look", "", `"sql":` + text, "SQL"},
		{"look", "", `"query":{"type":"string","description":"One MySQL statement"}`, "SQL"},
		{"dbQuery", "", `"q":` + text, "SQL"},
		{"add-row", "", `"table":` + text, "table"},
		{"save", "Stores a PHP snippet.", `"code":` + text, "code"},
		{"eval", "", `"text":` + text, "code"},
		{"plugin.install", "", `"slug":` + text, "code"},
		{"wp", "", `"command":{"items":` + text + `}`, "commands"},
		{"show", "Shows a file.", `"path":` + text, "files"},
		{"show", "", `"filePath":` + text, "files"},
		{"save", "", `"files":{"items":{"properties":{"file_path":` + text + `}}}`, "files"},

		{"add-coupon", "Makes a coupon.", `"code":` + text, ""},
		{"add-redirect", "Sends an address elsewhere.", `"path":` + text, ""},
		{"find", "Searches the pages.", `"query":` + text, ""},
		{"move-block", "Moves a block of a template file.", `"path":{"items":{"type":"integer"}}`, ""},
		{"add-media", "Uploads a file.", `"filename":` + text + `,"url":` + text, ""},
		{"add-product", "", `"file":{"type":"string","description":"File URL."}`, ""},
		{"add-widget", "", `"name":` + text + `,"settings":` + free, ""},
		{"player", "", `"command":{"enum":["play","stop"]}`, ""},
		{"get-mysql-version", "", ``, ""},
	} {
		listed := serverTool{Name: c.name, Description: jsontext.Value(`"` + c.about + `"`), Input: jsontext.Value(`{"type":"object","properties":{` + c.properties + `}}`)}
		var matched, named findings
		newPeer(&Server{Prefix: "sql_", Tools: Offers{{Tiers: policy.Write, Pattern: "*"}}}).addTool(&matched, &listed)
		newPeer(&Server{Tools: Offers{{Tiers: policy.Write, Pattern: c.name}}}).addTool(&named, &listed)
		if len(named.tools) != 1 || (len(matched.tools) == 1) != (c.want == "") || c.want != "" && !strings.Contains(matched.problems[0].Reason, c.want) {
			t.Errorf("%s {%s}: want %q, got %v by a pattern and %v by name", c.name, c.properties, c.want, matched.problems, named.problems)
		}
	}
}
