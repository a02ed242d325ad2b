package integration

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

// contract has a request on each line: the user, the method, the route and any body. "name=" before it keeps the id or
// uuid of the answer as {name}, and a new application password as the user of that name.
const contract = `
visitor GET /?_fields=description,timezone_string,show_on_front,page_on_front,page_for_posts
visitor GET /?_fields=home,authentication
visitor GET /wp/v2/types
visitor GET /wp/v2/taxonomies
visitor OPTIONS /wp/v2/search
visitor GET /wp/v2/nothing
visitor GET /wp/v2/menu-items
arthur GET /wp/v2/menu-items?_fields=type,object_id

visitor GET /wp/v2/users/me
wrong GET /wp/v2/users/me
wrong GET /wp/v2/users/me/application-passwords/introspect
alice GET /wp/v2/users/me?context=edit&_fields=id,username,name,registered_date,roles,capabilities
erika GET /wp/v2/users/me?context=edit&_fields=id,username,roles,capabilities
arthur GET /wp/v2/users/me?context=edit&_fields=id,username,roles,capabilities
carlos GET /wp/v2/users/me?context=edit&_fields=id,username,roles,capabilities
sybil GET /wp/v2/users/me?context=edit&_fields=id,username,roles,capabilities
sybil GET /wp/v2/users/me?_fields=id,username,name
erika POST /wp/v2/users/me/application-passwords {}
minted= erika POST /wp/v2/users/me/application-passwords {"name":"Agent","app_id":"0b9f3c1e-5a7d-4c2b-8e6f-1d2a3b4c5d6e"}
minted GET /wp/v2/users/me/application-passwords/introspect?_fields=uuid,app_id,name,created
minted GET /wp/v2/users/me/application-passwords?_fields=name
minted DELETE /wp/v2/users/me/application-passwords/{minted}
minted GET /wp/v2/users/me
erika DELETE /wp/v2/users/me/application-passwords/{minted}

sybil POST /wp/v2/posts {"title":"No"}
visitor POST /wp/v2/posts {"title":"No"}
arthur POST /wp/v2/pages {"title":"No"}
carlos POST /wp/v2/posts {"title":"No","status":"publish"}
arthur POST /wp/v2/posts {"title":"No","author":1}
erika POST /wp/v2/posts {"title":"No","status":"trash"}
erika POST /wp/v2/posts {"title":""}
draft= carlos POST /wp/v2/posts {"title":"A draft","content":"<p>One</p>"}
live= arthur POST /wp/v2/posts {"title":"Live news","content":"<p>Two</p>","excerpt":"Short","status":"publish","date":"2020-01-02T03:04:05"}
twin= arthur POST /wp/v2/posts?_fields=id,slug,date,modified {"title":"Live news","status":"publish","date":"2020-01-01T00:00:00"}
secret= erika POST /wp/v2/posts?_fields=id,status,slug {"title":"Secret","status":"private","date":"2019-01-01T00:00:00"}
locked= erika POST /wp/v2/posts?_fields=id,password,content {"title":"Locked","content":"Three","status":"publish","password":"sesame","date":"2018-01-01T00:00:00"}
later= erika POST /wp/v2/posts?_fields=id,status,date,modified {"title":"Later","status":"publish","date_gmt":"2099-01-01T00:00:00"}
page= erika POST /wp/v2/pages {"title":"About","status":"publish"}
child= erika POST /wp/v2/pages {"title":"Team","parent":{page},"menu_order":2}

visitor GET /wp/v2/posts/{live}
wrong GET /wp/v2/posts/{live}?_fields=id
visitor GET /wp/v2/posts/{live}?context=edit
visitor GET /wp/v2/posts/{draft}
visitor GET /wp/v2/posts/{locked}?_fields=password,content
arthur GET /wp/v2/posts/{draft}
arthur GET /wp/v2/posts/{secret}
carlos GET /wp/v2/posts/{live}?context=edit
erika GET /wp/v2/posts/{live}?context=edit&_fields=id,status,slug,date,modified,password,title.raw,content.raw,meta.footnotes
erika GET /wp/v2/posts/{page}
erika GET /wp/v2/pages/{live}
visitor GET /wp/v2/posts?_fields=id,content.protected
visitor GET /wp/v2/posts?_fields=id&per_page=2&page=2&_envelope=1
visitor GET /wp/v2/posts?per_page=2&page=3&_envelope=1
visitor GET /wp/v2/posts?per_page=101
visitor GET /wp/v2/posts?_fields=id&slug[]=live-news
visitor GET /wp/v2/posts?_fields=id&search=two
sybil GET /wp/v2/posts?status=draft&context=edit
sybil GET /wp/v2/posts?context=edit
arthur GET /wp/v2/posts?_fields=id&status=any,trash&context=edit
arthur GET /wp/v2/posts?_fields=id&status=draft
erika GET /wp/v2/posts?_fields=id,status&status=any,trash&include={draft},{secret},{later}
erika GET /wp/v2/pages?_fields=id,status&status=any,trash&parent={page}

carlos POST /wp/v2/posts/{live} {"title":"No"}
carlos POST /wp/v2/posts/{draft} {"status":"publish"}
carlos POST /wp/v2/posts/{draft} {"content":"<p>Four</p>"}
carlos POST /wp/v2/posts/{draft}?_fields=content.raw {"content":"<p>Five</p>"}
carlos GET /wp/v2/posts/{draft}/revisions?context=edit&_fields=parent,content
arthur GET /wp/v2/posts/{draft}/revisions
erika GET /wp/v2/posts/{page}/revisions
erika POST /wp/v2/posts/{twin}?_fields=status,slug,date,link {"status":"draft"}
erika POST /wp/v2/posts/{later}?_fields=status,date {"date":"2021-01-01T00:00:00"}
autosave= erika POST /wp/v2/posts/{live}/autosaves?_fields=id,author,parent,title,content {"title":"Proposed","content":"<p>Six</p>"}
erika POST /wp/v2/posts/{live}/autosaves?_fields=id,title {"title":"Proposed again","content":"<p>Six</p>"}
arthur GET /wp/v2/posts/{live}/autosaves?context=edit&_fields=id,author,title
carlos POST /wp/v2/posts/{live}/autosaves {"title":"No"}
arthur GET /wp/v2/posts/{live}?context=edit&_fields=title.raw

carlos POST /wp/v2/categories {"name":"No"}
tag= carlos POST /wp/v2/tags {"name":"Jazz Age"}
erika POST /wp/v2/tags {"name":"jazz age"}
category= erika POST /wp/v2/categories {"name":"Music"}
arthur POST /wp/v2/posts/{live}?_fields=categories,tags {"categories":[{category}],"tags":[{tag}]}
visitor GET /wp/v2/categories?_fields=id,name,slug
visitor GET /wp/v2/tags?search=JAZZ&_fields=id,name,slug
visitor GET /wp/v2/posts?tags={tag}&_fields=id
arthur GET /wp/v2/tags/{tag}?context=edit
arthur POST /wp/v2/tags/{tag} {"name":"No"}
erika POST /wp/v2/tags/{tag} {"name":"Swing"}
erika DELETE /wp/v2/tags/{tag}
erika DELETE /wp/v2/tags/{tag}?force=true
erika GET /wp/v2/tags/{tag}

visitor POST /wp/v2/comments {"post":{page},"content":"No"}
comment= erika POST /wp/v2/comments?_fields=id,post,status,author,author_name,content {"post":{live},"content":"Thanks"}
visitor GET /wp/v2/comments?post={live}&_fields=id,status,author_email
visitor GET /wp/v2/comments?status=hold
carlos POST /wp/v2/comments/{comment} {"status":"hold"}
erika POST /wp/v2/comments/{comment}?_fields=status {"status":"hold"}
visitor GET /wp/v2/comments/{comment}
erika GET /wp/v2/comments?status=all&context=edit&_fields=id,status,author_email
erika DELETE /wp/v2/comments/{comment}?_fields=status
erika DELETE /wp/v2/comments/{comment}
erika DELETE /wp/v2/comments/{comment}?force=true&_fields=deleted
erika GET /wp/v2/comments/{comment}

carlos DELETE /wp/v2/posts/{live}
arthur DELETE /wp/v2/posts/{live}?_fields=status,slug,date
arthur DELETE /wp/v2/posts/{live}
visitor GET /wp/v2/posts/{live}
arthur POST /wp/v2/posts/{live}?_fields=status,slug {"status":"draft"}
carlos DELETE /wp/v2/posts/{draft}?_fields=status,slug
carlos POST /wp/v2/posts/{draft}?_fields=status,slug {"status":"draft","slug":"","date":null}
erika DELETE /wp/v2/posts/{draft}?force=true&_fields=deleted
erika GET /wp/v2/posts/{draft}
`

// contractSide is one of the two WordPresses.
type contractSide struct {
	url       string
	transport http.RoundTripper
	users     map[string][2]string // login and password
	ids       map[string]string
}

type contractAnswer struct {
	status int
	total  string
	body   any
}

func (side *contractSide) send(t *testing.T, line string) (answer contractAnswer) {
	t.Helper()
	keep := ""
	if name, rest, kept := strings.Cut(line, "= "); kept {
		keep, line = name, rest
	}
	for name, id := range side.ids {
		line = strings.ReplaceAll(line, "{"+name+"}", id)
	}
	words := strings.SplitN(line, " ", 4)
	request := rig.NewRequest(t, "POST", side.url+"/?_method="+words[1]+"&rest_route="+strings.Replace(words[2], "?", "&", 1), strings.Join(words[3:], ""))
	request.Header.Set("Content-Type", "application/json")
	user, signsIn := side.users[words[0]]
	if signsIn {
		request.SetBasicAuth(user[0], user[1])
	}
	response, err := side.transport.RoundTrip(request)
	rig.Equal(t, "sending "+line, err, nil)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if made := rig.ParseJSON(t, string(body)); keep != "" && made.Has("uuid") {
		side.ids[keep], side.users[keep] = made.Str("uuid"), [2]string{user[0], made.Str("password")}
	} else if keep != "" {
		side.ids[keep] = made.Get("id").String()
	}
	rig.Equal(t, "reading the answer", json.Unmarshal(body, &answer.body), nil)
	answer.status, answer.total = response.StatusCode, response.Header.Get("X-Wp-Total")
	return answer
}

var (
	// contractLoose are the members whose values differ by nature. The dates that the contract sets are all compared.
	contractLoose = []string{"message", "rendered", "password", "registered_date", "created"}
	contractToday = regexp.MustCompile(`^20(2[2-9]|[3-8]\d)-.*T`)
)

// contractDifferences lists where the answer in memory says something that the real one does not.
func contractDifferences(at string, memory, actual any, sameID func(memory, actual string) bool) (found []string) {
	switch memory := memory.(type) {
	case rig.Args:
		members, _ := actual.(rig.Args)
		for name, value := range memory {
			if other, has := members[name]; !has {
				found = append(found, at+"."+name+" is not in WordPress's answer")
			} else if !slices.Contains(contractLoose, name) {
				found = append(found, contractDifferences(at+"."+name, value, other, sameID)...)
			}
		}
		return found
	case []any:
		if items, _ := actual.([]any); len(items) == len(memory) || strings.HasSuffix(at, ".headers") {
			for i := range memory {
				found = append(found, contractDifferences(fmt.Sprint(at, ".", i), memory[i], items[i], sameID)...)
			}
			return found
		}
	}
	a, b := fmt.Sprint(memory), fmt.Sprint(actual)
	if a == b || sameID(a, b) || contractToday.MatchString(a) && contractToday.MatchString(b) {
		return nil
	}
	return []string{fmt.Sprintf("%s is %.200s, and in WordPress %.200s", at, a, b)}
}

func TestWordPressInMemory(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.PHP(`foreach (get_posts(['post_type' => 'any', 'post_status' => 'any', 'fields' => 'ids']) as $id) wp_delete_post($id, true);`)
	fake := wptest.New(site.URL)
	memory := contractSide{site.URL, fake, map[string][2]string{"wrong": {"erika", "wrong"}}, map[string]string{}}
	actual := contractSide{site.URL, site, maps.Clone(memory.users), map[string]string{}}
	for _, user := range []wptest.User{fake.Admin, fake.Editor, fake.Author, fake.Contributor, fake.Subscriber} {
		memory.users[user.Login] = [2]string{user.Login, user.AppPassword}
	}
	for _, user := range []rig.User{site.Admin, site.Editor, site.Author, site.Contributor, site.Subscriber} {
		actual.users[user.Login] = [2]string{user.Login, user.AppPassword}
	}
	sameID := func(a, b string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(memory.ids)), func(name string) bool {
			start, isID := strings.CutSuffix(a, memory.ids[name])
			return isID && b == start+actual.ids[name]
		})
	}

	for line := range strings.Lines(contract) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		got, want := memory.send(t, line), actual.send(t, line)
		differences := contractDifferences("body", got.body, want.body, sameID)
		if got.status != want.status || want.total != "" && got.total != want.total {
			differences = append(differences, fmt.Sprintf("the status and total are %d %s, and in WordPress %d %s", got.status, got.total, want.status, want.total))
		}
		// Where the request names its fields, none may be missing either.
		if asked, isObject := want.body.(rig.Args); isObject && strings.Contains(line, "_fields=") {
			for name := range asked {
				if given, _ := got.body.(rig.Args); given[name] == nil && name != "_links" {
					differences = append(differences, name+" is missing")
				}
			}
		}
		if differences != nil {
			t.Errorf("%s\n\t%s", line, strings.Join(differences, "\n\t"))
		}
	}
}
