package console

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
)

// links lead from a change to its target. Each may be empty.
type links struct{ Preview, View, Edit, History string }

func (v *visit) linksOf(target string, names describe.Names) (l links) {
	kind, id, _ := strings.Cut(target, ":")
	if id == "" {
		return l
	}
	l.View, l.History = names.Of(target).Link, v.link("/activity?target="+url.QueryEscape(target))
	if l.View != "" && (kind == "post" || kind == "proposal" || kind == "media") {
		l.Edit = v.URL + "/wp-admin/post.php?action=edit&post=" + url.QueryEscape(id)
	}
	return l
}

func (v *visit) names(ctx context.Context, targets ...string) describe.Names {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	return describe.Look(ctx, v.Reader(), targets)
}

func (v *visit) wordsFor(ctx context.Context, changes ...*change.Change) describe.Words {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	return describe.For(ctx, v.Reader(), changes...)
}

// compare shows the fields in which two masked states differ, with names in place of ids.
func compare(words describe.Words, kind string, before, after field.Map) diff.Diff {
	before, after = field.Differing(before, after)
	return diff.Compare(field.Text(inLines(words.Fields(kind, before))), field.Text(inLines(words.Fields(kind, after))))
}

// inLines gives each member of a plugin's structured field a line, since a page builder keeps a whole page in one.
// Indenting them would take room that grows with the square of their depth.
func inLines(state field.Map) field.Map {
	shown := maps.Clone(state)
	for name := range state {
		value := jsontext.Value(state.String(name))
		if kind := value.Kind(); strings.HasPrefix(name, field.PluginPrefix) && (kind == '{' || kind == '[') &&
			value.Format(jsontext.WithIndent(""), jsontext.SpaceAfterColon(true)) == nil {
			shown[name] = schema.Quote(string(value))
		}
	}
	return shown
}

var (
	clauses   = regexp.MustCompile(`(?s).*?(?:[.;] |$)`)
	toolNames = regexp.MustCompile(`\b[a-z]+(?:_[a-z]+)+\b`)
)

// human takes from a message for an agent what tells it to use a tool.
func human(message string) string {
	var kept strings.Builder
	for _, clause := range clauses.FindAllString(message, -1) {
		if !slices.ContainsFunc(toolNames.FindAllString(clause, -1), func(name string) bool { return builtin.Catalogue().Find(name) != nil }) {
			kept.WriteString(clause)
		}
	}
	return sentence(strings.TrimRight(kept.String(), "; "))
}

// forPerson turns the failure of a person's call into a message for their page.
func forPerson(err error) error {
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	if url := failure.Fields["approval_url"]; url != "" {
		return fault.BadRequest.Errorf("this needs an administrator's approval, which `%s` asks for. Once you have it, do this again before you sign out", url)
	} else if failure.Reason == fault.InternalError {
		return err
	}
	return fault.BadRequest.Errorf("%s", cmp.Or(human(failure.Message), "the gateway refused: "+strings.ReplaceAll(string(failure.Reason), "_", " ")))
}
