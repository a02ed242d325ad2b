package schema

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var post = Object(
	ID("id", "The post."),
	String("title", "").MaxLength(5),
	String("content", ""),
	Integer("page", "").Range(1, 100),
	property("price", "", Schema{Type: TypeNumber}),
	Boolean("sticky", ""),
	Enum("status", "", "draft", "publish"),
	Array("fields", "", Enum("", "", "id", "title").Schema),
	Strings("tags", "").MaxItems(2),
	IDs("ids", ""),
	Date("date", ""),
	Map("meta", ""),
	Array("edits", "", Object(String("old", "").Require(), Integer("count", "").Default("1"))),
)

func wantArgs(t *testing.T, s *Schema, given, want string) {
	t.Helper()
	args, err := s.Check(jsontext.Value(given))
	if err != nil {
		t.Errorf("%s: %v", given, err)
	} else if got := string(args.Canonical()); got != want {
		t.Errorf("%s: got %s, want %s", given, got, want)
	}
}

func wantRefusal(t *testing.T, s *Schema, given, want string) {
	t.Helper()
	if _, err := s.Check(jsontext.Value(given)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want %q", given, err, want)
	}
}

func TestCheckConverts(t *testing.T) {
	for given, want := range map[string]string{
		``:                                     `{}`,
		`null`:                                 `{}`,
		`[]`:                                   `{}`,
		`""`:                                   `{}`,
		`"{\"id\": \"7\"}"`:                    `{"id":7}`,
		`{"id": " 007 "}`:                      `{"id":7}`,
		`{"id": 7.0, "page": "1e1"}`:           `{"id":7,"page":10}`,
		`{"id": 9007199254740993}`:             `{"id":9007199254740993}`,
		`{"price": "+.50"}`:                    `{"price":0.5}`,
		`{"title": 2026}`:                      `{"title":"2026"}`,
		`{"title": 1.10}`:                      `{"title":"1.10"}`,
		`{"title": "h\u00e9llo"}`:              `{"title":"héllo"}`,
		`{"title": "", "content": "null"}`:     `{"content":"null","title":""}`,
		`{"content": " a\r\n"}`:                `{"content":" a\r\n"}`,
		`{"sticky": " True"}`:                  `{"sticky":true}`,
		`{"sticky": 0}`:                        `{"sticky":false}`,
		`{"status": " PUBLISH\n"}`:             `{"status":"publish"}`,
		`{"fields": "ID, Title"}`:              `{"fields":["id","title"]}`,
		`{"tags": "Paris, Texas"}`:             `{"tags":["Paris, Texas"]}`,
		`{"tags": "[\"a\", 2]"}`:               `{"tags":["a","2"]}`,
		`{"tags": "[draft]"}`:                  `{"tags":["[draft]"]}`,
		`{"tags": []}`:                         `{"tags":[]}`,
		`{"ids": 3}`:                           `{"ids":[3]}`,
		`{"ids": "3, 4,"}`:                     `{"ids":[3,4]}`,
		`{"meta": "{\"b\":null,\"a\":\"1\"}"}`: `{"meta":{"a":"1","b":null}}`,
		`{"meta": []}`:                         `{"meta":{}}`,
		`{"edits": {"old": "a"}}`:              `{"edits":[{"count":1,"old":"a"}]}`,
		`{"id": null, "other": null, "page": "", "status": " ", "date": "null", "tags": ""}`: `{}`,
	} {
		wantArgs(t, post, given, want)
	}
}

func TestCheckRefuses(t *testing.T) {
	for given, want := range map[string]string{
		`5`:                               `the arguments must be a JSON object, not 5`,
		`{"id": 1, "id": 2}`:              `must be valid JSON`,
		`"`:                               `must be valid JSON`,
		`{"id": `:                         `must be valid JSON`,
		`{"ID": 1}`:                       `argument "ID" is not known; the known ones are id, title,`,
		`{"id": 0}`:                       `argument "id" must be at least 1, not 0`,
		`{"id": 1.5}`:                     `argument "id" must be a whole number, not 1.5`,
		`{"id": "1,000"}`:                 `must be a whole number`,
		`{"id": "0x10"}`:                  `must be a whole number`,
		`{"id": true}`:                    `must be a whole number`,
		`{"id": 1e30}`:                    `too large`,
		`{"page": 101}`:                   `must be at most 100`,
		`{"price": "NaN"}`:                `must be a number`,
		`{"price": "1,5"}`:                `must be a number`,
		`{"title": "ééééééé"}`:            `has 7 characters; give at most 5`,
		`{"title": {}}`:                   `must be a string`,
		`{"sticky": "maybe"}`:             `must be true or false`,
		`{"status": "live"}`:              `must be one of draft, publish, not "live"`,
		`{"tags": ["a", "b", "c"]}`:       `has 3 items; give at most 2`,
		`{"ids": [1, null]}`:              `argument "ids[1]" must be a whole number, not null`,
		`{"meta": "text"}`:                `argument "meta" must be a JSON object`,
		`{"edits": [{"old": null}]}`:      `argument "edits[0].old" is required`,
		`{"date": "01/02/2026"}`:          `argument "date" is "01/02/2026", which is ambiguous`,
		`{"date": "25/12/26"}`:            `four digits`,
		`{"date": "2026-02-30"}`:          `not on the calendar`,
		`{"date": "2026-02-03 24:00"}`:    `not on the calendar`,
		`{"date": "2026-02-03 13pm"}`:     `not on the calendar`,
		`{"date": "2026-02-03 9:00 CST"}`: `names a zone`,
		`{"date": "tomorrow"}`:            `is not a date`,
		`{"date": "March 2026"}`:          `is not a date`,
		`{"date": 1767225600}`:            `is not a date`,
	} {
		wantRefusal(t, post, given, want)
	}
}

func TestDates(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-03-25T00:00:00": {
			"2026-03-25", " 2026/3/25 ", "2026.03.25", "20260325", "25/03/2026", "3/25/2026", "25.3.2026", "25-Mar-2026",
			"March 25, 2026", "25 MARCH 2026", "Wednesday, the 25th of March 2026", "Mar. 25th 2026 12am", "2026 Mar 25",
		},
		"2026-04-04T00:00:00": {"04/04/2026"},
		"2026-08-05T00:00:00": {"5 August 2026", "August 5 2026", "2026 August 5"},
		"2026-03-25T14:30:00": {
			"2026-03-25T14:30:00", "2026-03-25t14:30", "2026-03-25  14:30:00.123", "March 25, 2026 at 2:30 p.m.", "25 March 2026, 2:30PM",
		},
		"2026-03-25T14:30:00Z":      {"2026-03-25T14:30:00.000Z", "Wed, 25 Mar 2026 14:30:00 GMT", "2026-03-25 14:30 UTC", "2026-03-25T14:30:00+00:00"},
		"2026-03-25T14:30:00+05:30": {"2026-03-25T14:30:00+05:30", "2026-03-25 14:30 +0530", "2026-03-25 14:30 GMT+5:30"},
		"2026-03-25T14:00:00-08:00": {"2026-03-25T14:00-08", "2026-03-25 2pm UTC-8"},
	} {
		for _, spelled := range spellings {
			wantArgs(t, post, `{"date":"`+spelled+`"}`, `{"date":"`+want+`"}`)
		}
	}
}

func TestGetters(t *testing.T) {
	args, err := post.Check(jsontext.Value(`{"id":"7","title":"a\nb","sticky":"yes","tags":"x","ids":[1,2],"meta":{"k":"v"},"edits":[{"old":"a"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if args.Int("id") != 7 || args.String("title") != "a\nb" || !args.Bool("sticky") || args.Strings("tags")[0] != "x" ||
		args.Ints("ids")[1] != 2 || args.Object("meta").String("k") != "v" || args.Objects("edits")[0].Int("count") != 1 {
		t.Errorf("wrong values from %s", args.JSON())
	}
	if args.Has("page") || args.Int("page") != 0 || args.String("content") != "" || args.Strings("fields") != nil {
		t.Error("an absent argument is not the zero value")
	}
}

func TestLargeStringIsNotCopied(t *testing.T) {
	request := jsontext.Value(`{"content":"` + strings.Repeat("a", 1<<20) + `"}`)
	args, err := post.Check(request)
	if err != nil || &args["content"][0] != &request[len(`{"content":`)] {
		t.Errorf("the value is not part of the request (error: %v)", err)
	}
}

func TestSharedDeclarationsStayApart(t *testing.T) {
	tags := Strings("tags", "")
	tags.MaxLength(1).Default(`["a"]`)
	wantArgs(t, Object(tags), `{}`, `{}`)
	wantArgs(t, Object(tags), `{"tags":"long"}`, `{"tags":["long"]}`)
}

func TestMarshalKeepsOrder(t *testing.T) {
	got, err := json.Marshal(Object(ID("z", "Last.").Require(), Array("a", "", Enum("", "", "x").Schema).Default(`["x"]`), Map("m", "")))
	want := `{"type":"object","properties":{"z":{"type":"integer","description":"Last.","minimum":1},` +
		`"a":{"type":"array","default":["x"],"items":{"type":"string","enum":["x"]}},` +
		`"m":{"type":"object","properties":{},"additionalProperties":true}},"required":["z"],"additionalProperties":false}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

// What was checked is what goes upstream, so checking it again must change nothing.
func FuzzCheck(f *testing.F) {
	f.Add(`{"id":"7","date":"5 Aug 2026 3pm +02","ids":"1,2","meta":"{}","edits":"[{\"old\":1}]","price":"1e-3"}`)
	f.Fuzz(func(t *testing.T, given string) {
		if args, err := post.Check(jsontext.Value(given)); err == nil {
			wantArgs(t, post, string(args.JSON()), string(args.Canonical()))
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	for name, request := range map[string]jsontext.Value{
		"usual": jsontext.Value(`{"id":42,"status":"draft","page":"2"}`),
		"70MB":  jsontext.Value(`{"content":"` + strings.Repeat("a", 70<<20) + `"}`),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := post.Check(request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
