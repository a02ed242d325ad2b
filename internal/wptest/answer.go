package wptest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// object is a JSON object.
type object = map[string]any

type answer struct {
	status int
	body   any
	total  *int // of a list
}

func ok(body any) answer { return answer{status: http.StatusOK, body: body} }

func created(body object) answer { return answer{status: http.StatusCreated, body: body} }

func refuse(status int, code string) answer {
	return answer{status: status, body: object{"code": code, "message": "Sorry, that did not work.", "data": object{"status": status}}}
}

func badParameter() answer { return refuse(http.StatusBadRequest, "rest_invalid_param") }

// paged answers with one page of all. As WordPress does, it drops what show returns nil for only after counting and paging.
func paged[T any](c *call, all []T, show func(T) object) answer {
	size, sizeErr := strconv.Atoi(cmp.Or(c.query.Get("per_page"), "10"))
	page, pageErr := strconv.Atoi(cmp.Or(c.query.Get("page"), "1"))
	if sizeErr != nil || pageErr != nil || size < 1 || size > 100 || page < 1 {
		return badParameter()
	}
	items := []object{}
	for _, item := range all[min((page-1)*size, len(all)):min(page*size, len(all))] {
		if shown := show(item); shown != nil {
			items = append(items, shown)
		}
	}
	return answer{status: http.StatusOK, body: items, total: new(len(all))}
}

// allows reports whether a list's filter is absent or names the value.
func allows[T int | string](c *call, filter string, values ...T) bool {
	wanted := c.list(filter)
	return len(wanted) == 0 || slices.ContainsFunc(values, func(value T) bool {
		text, _ := json.Marshal(value)
		return slices.Contains(wanted, strings.Trim(string(text), `"`))
	})
}

func (a answer) send(w http.ResponseWriter, c *call) {
	if fields := c.list("_fields"); len(fields) > 0 && a.status < http.StatusBadRequest {
		switch body := a.body.(type) {
		case object:
			a.body = pick(body, fields)
		case []object:
			for i := range body {
				body[i] = pick(body[i], fields)
			}
		}
	}
	if c.query.Has("_envelope") {
		var headers any = []string{}
		if a.total != nil {
			headers = object{"X-WP-Total": *a.total}
		}
		a = ok(object{"body": a.body, "status": a.status, "headers": headers})
	}
	if a.total != nil {
		w.Header().Set("X-Wp-Total", strconv.Itoa(*a.total))
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(a.status)
	_ = json.MarshalWrite(w, a.body, json.Deterministic(true)) // A recorder does not fail.
}

// pick keeps the fields that _fields names, which reach into objects with a dot.
func pick(from object, fields []string) object {
	picked := object{}
	for name, value := range from {
		var inner []string
		for _, field := range fields {
			if rest, under := strings.CutPrefix(field, name+"."); under {
				inner = append(inner, rest)
			}
		}
		if nested, isObject := value.(object); slices.Contains(fields, name) {
			picked[name] = value
		} else if isObject && inner != nil {
			picked[name] = pick(nested, inner)
		}
	}
	return picked
}

const dateLayout = "2006-01-02T15:04:05"

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// text is a field that has a raw and a rendered form.
func text(raw string, editing bool) object {
	if editing {
		return object{"raw": raw, "rendered": raw}
	}
	return object{"rendered": raw}
}

var notInSlug = regexp.MustCompile(`[^a-z0-9_]+`)

func slugOf(name string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
