package audit

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func TestJSONLines(t *testing.T) {
	t.Parallel()
	r := call(1)
	r.ID, r.Time, r.Client = "id", time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), "a\n\"b\u2028"
	var out strings.Builder
	must(0, WriteJSONLines(&out, []Record{r, r}))
	line := `{"id":"id","time":"2030-01-02T03:04:05Z","site":"https://a.example","request_id":"r1","event":"call","user":"alice","door":"token",` +
		`"connection":"c1","client":"a\n\"b\u2028","ip":"192.0.2.1","tool":"get_post","tiers":["read"],"target":"post:1","outcome":"ok","reason":"","duration":0.0015}` + "\n"
	equal(t, out.String(), line+line)
	var back Record
	must(0, json.Unmarshal([]byte(line), &back))
	equal(t, back, r)
}

func TestCSVHoldsNoFormula(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"=1+1":            "'=1+1",
		"+1":              "'+1",
		"-1":              "'-1",
		"@SUM(A1)":        "'@SUM(A1)",
		"＝1":              "'＝1",
		" \t=1":           " \t'=1",
		`a;"=1`:           `a;"'=1`,
		"a\n=1":           "a\n'=1",
		`my-client, "v2"`: `my-client, "v2"`,
		"a@example.com":   "a@example.com",
	} {
		r := call(1)
		r.Client = text
		var out strings.Builder
		must(0, WriteCSV(&out, []Record{r}))
		rows := must(csv.NewReader(strings.NewReader(CSVHeader + out.String())).ReadAll())
		equal(t, [2]string{rows[0][8], rows[1][8]}, [2]string{"client", want})
	}
}
