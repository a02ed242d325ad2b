package rule

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

var call = Facts{
	Tool: "update_post",
	Args: map[string]jsontext.Value{
		"id": []byte(`9007199254740993`), "title": []byte(`"Caf\u00e9 Prices"`), "sticky": []byte(`true`), "price": []byte(`1.5`),
		"ids": []byte(`[1,2]`), "meta": []byte(`{"seo-title":"x","n":{"deep":2}}`),
	},
	Tiers: []string{"write"}, Roles: []string{"editor"},
	User: "erin", Door: "oauth", Client: "Cursor", IP: "192.0.2.7",
	Time: time.Date(2026, 3, 28, 23, 0, 0, 0, time.UTC),
}

func mustCompile(t testing.TB, expression string) *Program {
	t.Helper()
	p, err := Compile(expression)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantAll(t *testing.T, want bool, expressions ...string) {
	t.Helper()
	in := NewInput(call)
	for _, expression := range expressions {
		if got, err := mustCompile(t, expression).Matches(in); got != want || err != nil {
			t.Errorf("%s: got %v, %v", expression, got, err)
		}
	}
}

func TestFacts(t *testing.T) {
	wantAll(t, true,
		`tool == "update_post" && user == "erin" && door == "oauth" && client == "Cursor"`,
		`"write" in tiers && !("administrator" in roles)`,
		`cidr("192.0.2.0/24").containsIP(ip)`,
		`now.getDayOfWeek() == 6 && now.getHours("+02:00") == 1`,
		`args.id == 9007199254740993 && args.id % 2 == 1 && args.price > 1 && args.sticky`,
		`args.title.lowerAscii().startsWith("café") && size(args.title) == 11`,
		`2 in args.ids && args.ids.exists(i, i > 1) && args.ids[0] < 2`,
		`args.meta["seo-title"] == "x" && args.meta.n.deep == 2 && has(args.meta.n)`,
		`"title" in args && args.exists(name, args[name] == true)`,
	)
}

func TestAbsentArgumentIsNull(t *testing.T) {
	wantAll(t, true,
		`args.status == null`, `args["status"] == null`, `args.meta.none.deeper == null`, `args.status != "draft"`,
		`!has(args.status)`, `!("status" in args)`, `!args.dry_run`, `type(args.status) == null_type`,
		`(args.limit == null ? 10 : args.limit) > 5`, `!args.path.startsWith("uploads/")`, `args.limit > 5 || args.sticky`,
	)
}

func TestRuleLeavesOtherToolsAlone(t *testing.T) {
	wantAll(t, false,
		`args.status == "publish"`, `args.status in ["publish"]`, `args.force`, `args.force && tool != ""`, `has(args.a.b)`,
		`args.per_page > 50`, `50 <= args.per_page`, `size(args.content) > 1000`, `args.content.size() == 0`,
		`args.sql.lowerAscii().contains("drop")`, `args.path.matches("^a")`, `args.status.lowerAscii() in ["publish"]`,
		`"news" in args.tags`, `args.tags.exists(t, t == "news")`, `args.tags[0] == "news"`, `args.force ? true : false`,
	)
}

func TestErrorsWhileRunning(t *testing.T) {
	facts := call
	facts.Args = map[string]jsontext.Value{"title": []byte(`"a"`), "list": []byte("[" + strings.Repeat("1,", 999) + "1]"),
		"text": []byte(`"` + strings.Repeat("a", 100_000) + `"`)}
	for expression, want := range map[string]string{
		`args.list.map(a, a) == [] || [1, 2].all(a, args.list.all(b, args.list.all(c, true)))`: "cost limit",
		`args.title > 5`:      "no such overload",
		`int(args.title) > 5`: "conversion",
		`args.title.a == 1`:   "args.title is not an object",
		`args.title`:          "no such overload",
		`dyn(tool)`:           "not true or false",
		`args.list.exists(a, args.text.contains("b"))`: "cost limit",
		`args.text.indexOf(args.text) > 0`:             "cost limit",
	} {
		if _, err := mustCompile(t, expression).Matches(NewInput(facts)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func TestLargeArgumentsAreWithinTheBudget(t *testing.T) {
	in := NewInput(Facts{Args: map[string]jsontext.Value{
		"data": []byte(`"` + strings.Repeat("a", 20<<20) + `"`), "ids": []byte("[" + strings.Repeat("1,", 50_000) + "2]"),
	}})
	if matches, err := mustCompile(t, `args.data.contains("b") || args.ids.exists(id, id == 2)`).Matches(in); !matches || err != nil {
		t.Errorf("got %v, %v", matches, err)
	}
}

func TestSearchForAnArgument(t *testing.T) {
	wantAll(t, true, `tool.contains(tool)`, `tool.split(tool).size() == 2`)
	wantAll(t, false, `tool.contains(args.absent)`)
}

func TestErrorsAtLoad(t *testing.T) {
	for expression, want := range map[string]string{
		`tool ==`:              "Syntax error",
		`role == "editor"`:     "a rule can read tool, args",
		`tool.matches(args.a)`: "only as a quoted text",
		`tool == 5`:            "no matching overload",
		`roles == "editor"`:    "no matching overload",
		`tool`:                 "must be true or false",
		`tool.matches("(")`:    "invalid matches argument",

		`"Publish" in tiers`:               "one of read, pii",
		`door in ["token", "password"]`:    `never holds "password"`,
		`"acme/run-sql" == tool`:           "as `caddy wpmcp tools` lists it",
		`tool == "delete_*"`:               "tool.startsWith",
		`now.getHours("Europe/Berln") < 8`: "like Europe/Berlin",
	} {
		if _, err := Compile(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func BenchmarkTenRules(b *testing.B) {
	var programs []*Program
	for _, expression := range []string{
		`tool == "delete_post"`, `args.status == "publish" && !("editor" in roles)`, `args.per_page > 50`, `door == "app_password"`,
		`now.getHours("Europe/Berlin") > 24`, `args.title.contains("casino")`, `user in ["sam", "kim"]`,
		`client.startsWith("Test")`, `args.id in [1, 2, 3]`, `args.title.matches("(?i)^draft")`,
	} {
		programs = append(programs, mustCompile(b, expression))
	}
	b.ReportAllocs()
	for b.Loop() {
		in := NewInput(call)
		for _, p := range programs {
			if matches, err := p.Matches(in); matches || err != nil {
				b.Fatal(p, matches, err)
			}
		}
	}
}
