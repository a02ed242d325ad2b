package simulate

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const clean = `cases:
  - tool: update_post
    roles: [editor, author]
    tiers: [read, write]
    ip: 203.0.113.7
    time: 2026-03-31T14:30:00Z
    args: {id: 7, slug: "007", date: "2026-03-31", sticky: true}
    target: {status: draft}
    expect: refused
    reason: tier_capped
`

func TestAMistakeInTheCasesGivesItsLineAndTheFix(t *testing.T) {
	for _, row := range []struct{ old, with, want string }{
		{"cases:", "case:", `line 1: the file takes no key "case" (did you mean cases?)`},
		{"roles:", "role:", "line 3: a case takes no key \"role\" (did you mean roles?)"},
		{"[editor, author]", "editr", `line 2: "editr" is none of WordPress's own roles`},
		{"[editor, author]", "[editor, authr]", `line 2: "authr" is none of WordPress's own roles`},
		{"[read, write]", "[read, wrte]", `line 4: unknown tier "wrte"`},
		{"[read, write]", "", "line 4: tiers has no value"},
		{"113.7", "113.0/24", "line 5: \"203.0.113.0/24\" is not one address"},
		{"2026-03-31T14:30:00Z", "01/02/2026", "line 6: \"01/02/2026\" is not a time"},
		{"{status: draft}", "draft", "line 8: target must be keys and their values"},
		{"status: draft", "stauts: draft", "line 8: target takes no key \"stauts\" (did you mean status?)"},
		{"status: draft", "status: published", "line 8: \"published\" cannot stand here (did you mean publish?)"},
		{"status: draft", "type: product", "line 2: the target's type \"product\" is not known"},
		{"refused", "denied", "line 9: \"denied\" cannot stand here: write one of allowed"},
		{"refused", "allowed", "line 2: the reason tier_capped goes with `expect: refused`"},
		{"    expect: refused\n", "", "line 2: the case needs `expect`"},
		{"tier_capped", "capped", "line 10: there is no reason \"capped\""},
		{"tier_capped", "tier_capped\n    tool: get_post", "line 11: a case has \"tool\" twice"},
		{"tier_capped", "tier_capped\n    claims: {a: b}", "line 2: only a JWT has claims"},
		{"tier_capped", "tier_capped\n    door: app_password", "line 2: an application password has all"},
		{"tier_capped", "tier_capped\n---\ncases: []", "line 11: a second document"},
		{"    ip", "\tip", "indented with spaces"},
		{"id: 7", "id: &a [*a]", "line 7: the file has more than"},
		{clean, "# none yet", "line 1: there are no cases"},
		{clean, "cases: []", "line 1: there are no cases"},
	} {
		if _, err := Read([]byte(strings.Replace(clean, row.old, row.with, 1))); !strings.Contains(fmt.Sprint(err), row.want) {
			t.Errorf("%q gave %v, want %s", row.with, err, row.want)
		}
	}
}

func TestCasesAsPeopleWriteThemMeanTheSame(t *testing.T) {
	first := func(text string) Case {
		f, err := Read([]byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		f.Cases[0].Line = 0
		return f.Cases[0]
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"), utf16, "---\n" + clean + "---\n", strings.TrimPrefix(clean, "cases:"),
		strings.NewReplacer("[editor, author]", "Editor, AUTHOR", "[read, write]", "write read", "refused", "Refused", "tier_capped", "Tier capped",
			"expect:", "Expect:", "T14:30:00Z", " 14:30", `"007"`, "007", `"2026-03-31"`, "2026-03-31", "true", "True").Replace(clean),
		strings.Replace(clean, "    ip: 203.0.113.7\n", "", 1) + "defaults: {ip: 203.0.113.7, tool: get_post}",
		strings.Replace(clean, "ip: 203.0.113.7", "<<: [{ip: 203.0.113.7}, {ip: 10.0.0.1, tool: get_post}]", 1),
		"[\n\t{\n\t\t" + `"tool": "update_post", "roles": ["editor", "author"], "tiers": ["read", "write"], "ip": "203.0.113.7", "time": "2026-03-31T14:30:00Z",` +
			`"args": {"id": 7, "slug": "007", "date": "2026-03-31", "sticky": true}, "target": {"status": "draft"}, "expect": "refused", "reason": "tier_capped"}]`,
	} {
		if got, want := first(text), first(clean); !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestJSONMayEscapeAnEmoji(t *testing.T) {
	f, err := Read([]byte(`[{"name": "\ud83d\ude00 \\ud83d\\ude00 \u00e9", "tool": "search", "expect": "allowed"}]`))
	if want := "\U0001F600 \\ud83d\\ude00 \u00e9"; err != nil || f.Cases[0].Name != want {
		t.Errorf("got %+v, %v", f, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("defaults: &d {<<: *d}\nplugin_tools: [{name: a/b, args: {a: string}}]\npost_types: {a: public}")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Read([]byte(text)); err == nil && len(file.Cases) == 0 {
			t.Errorf("%q has no cases, and was taken", text)
		}
	})
}
