package wordpress

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

func TestAnswersAreToldApart(t *testing.T) {
	const labelled, page = "application/json; charset=UTF-8", "text/html"
	refusal := `{"code":"rest_post_invalid_id","message":"Invalid <b>post</b> ID.","data":{"status":404}}`
	for name, row := range map[string]struct {
		status     int
		kind, body string
		want       string // "ok", a refusal's code or a fault's cause
	}{
		"clean":                      {200, labelled, `{"id":7}`, "ok"},
		"a byte order mark":          {200, labelled, "\ufeff" + `{"id":7}`, "ok"},
		"a warning before":           {200, labelled, `<b>Warning</b>: key [0] {in x.php}<br>{"id":7}`, "ok"},
		"a comment after":            {200, labelled, `{"id":7}<!-- cached [1] -->`, "ok"},
		"headers already sent":       {200, page, strings.Repeat("noise ", 1000) + `{"id":7}`, "ok"},
		"a page's label, a comment":  {200, page, `{"id":7,"raw":"<!-- wp:x -->"}` + "\n<!-- cached -->\n<!-- {\"hits\": 1} -->\n", "ok"},
		"noise on both sides":        {200, page, `noise {"id":7}<!-- cached -->`, "ok"},
		"a warning after":            {200, page, "\ufeff" + `{"id":7}<br><b>Warning</b>: key [0]`, "ok"},
		"longer JSON in the comment": {200, labelled, `{"id":7}<!-- {"id": 8, "hits": 1} -->`, "ok"},
		"a signed page":              {200, page, `<html><script>{"id":7}</script></html><!-- {"id":7} -->`, string(fault.NotJSON)},
		"cut short at a comment":     {200, page, `{"title":{"id":7},"content":"<!-- wp:x -->`, string(fault.NotJSON)},
		"a refusal":                  {404, labelled, refusal, "rest_post_invalid_id"},
		"a refusal that came as 200": {200, page, "noise " + refusal, "rest_post_invalid_id"},
		"a page with JSON in it":     {200, page, `<html><script>{"id":7}</script></html>`, string(fault.NotJSON)},
		"cut short":                  {200, labelled, `{"title":{"id":7},"content":"ab`, string(fault.NotJSON)},
		"another shape":              {200, labelled, `[]`, string(fault.NotJSON)},
		"nothing":                    {200, "", "", string(fault.NotJSON)},
		"a redirect":                 {301, page, "", string(fault.Redirected)},
		"PHP is down":                {502, "", "", string(fault.Unreachable)},
		"a fatal error":              {500, labelled, `{"code":"internal_server_error","message":"<p>critical</p>","data":{"status":500}}`, string(fault.Crashed)},
	} {
		response := &Response{Status: row.status, Header: http.Header{"Content-Type": {row.kind}}, Body: []byte(row.body)}
		var post struct {
			ID int `json:"id"`
		}
		err := response.check()
		if err == nil {
			post, err = Decode[struct {
				ID int `json:"id"`
			}](response)
		}
		got := "ok"
		if refused, ok := errors.AsType[*Error](err); ok {
			got = refused.Code
			if refused.Status != http.StatusNotFound || refused.Message != "Invalid post ID." {
				t.Errorf("%s: got %+v", name, refused)
			}
		} else if err != nil {
			got = string(fault.ReasonOf(err))
		}
		if got != row.want || got == "ok" && post.ID != 7 {
			t.Errorf("%s: got %s (%v, id %d), want %s", name, got, err, post.ID, row.want)
		}
	}
}
