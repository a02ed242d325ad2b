package field

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func parseFields(text string) Map { return schema.Members(jsontext.Value(text)) }

func TestCompareStored(t *testing.T) {
	got := Compare(
		parseFields(`{"title":"a/é","tags":[3,1],"slug":"A b","meta":{"same":1,"other":"x","api_key":"k1"},"sticky":true}`),
		parseFields(`{"title":"a\/\u00e9","tags":[1,3],"slug":"a-b","meta":{"same":1,"other":"","api_key":"k2","more":2}}`),
		func(f Map) Map { return Mask(f, policy.Hidden, false) })
	want := []Difference{{"meta.api_key", "", ""}, {"meta.other", "x", ""}, {"slug", "A b", "a-b"}, {"sticky", "true", ""}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestExcerptsBeginNearTheDifferenceAndSplitNoCharacter(t *testing.T) {
	shared := strings.Repeat("日本", 500)
	a, b := Excerpts(shared+"é"+shared, shared+"è", 100)
	if !utf8.ValidString(a+b) || !strings.Contains(a, "é") || !strings.HasSuffix(b, "è") || !strings.HasPrefix(a, "…") || len(a) > 110 {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestValuesAreTheSameWhateverTheirEscapes(t *testing.T) {
	php, plain := strings.Repeat(`a\/\u00e9 \ud83d\ude00\\ `, 9000), strings.Repeat(`a/é 😀\\ `, 9000)
	for pair, want := range map[[2]string]bool{
		{`"` + php + `"`, `"` + plain + `"`}: true, {`"` + php + `x"`, `"` + plain + `y"`}: false,
		{`{"a":1,"b":"\/"}`, `{"b":"/","a":1}`}: true, {`"1"`, `1`}: false, {`""`, `null`}: false,
	} {
		a, b := jsontext.Value(pair[0]), jsontext.Value(pair[1])
		if Same(a, b) != want || (Digest(Map{"f": a}) == Digest(Map{"f": b})) != want {
			t.Errorf("%.30s and %.30s: want %v", a, b, want)
		}
	}
}

func TestAMaskIsNotSavedOverItsValue(t *testing.T) {
	held := parseFields(`{"contact":"Write to ann@example.org","rating":"**","note":"[hidden] ann@example.org"}`)
	for sent, refused := range map[string]bool{
		`{"contact":"Write to [hidden]"}`: true, `{"contact":"Mail a***@example.org"}`: true,
		`{"contact":"bob@example.org"}`: false, `{"rating":"***"}`: false, `{"note":"[hidden]"}`: false, `{"new":"***"}`: false,
	} {
		if err := RefuseMasks("meta.", parseFields(sent), held); (err != nil) != refused {
			t.Errorf("%s: %v", sent, err)
		}
	}
}
