package sources

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// reach is something that a tool may let its caller choose, and that no tier describes: with it, one tool does the
// work of any other. Plugins do not declare it, so it is read from a tool's name and arguments.
type reach struct {
	what     string
	tool     *regexp.Regexp // names of tools that have it, if they take any free value
	argument *regexp.Regexp // names of free arguments that give it
	// Some names are innocent elsewhere: a coupon's code, a redirect's path, a search's query. They count where the
	// tool's name or a description has one of the hints.
	doubtful, hints *regexp.Regexp
}

// words matches whole words of a name that snakeCase has spelled.
func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(^|_)(` + pattern + `)(_|$)`) }

func exactly(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) }

const runs = `(run|exec|execute|call|invoke|dispatch)_`

var reaches = []reach{{
	what:     "runs other tools",
	tool:     words(runs + `(tools?|abilit(y|ies)|function|route|endpoint|rest|api|hook|action)|(rest|api)_(request|call|proxy)|dispatch(er)?$`),
	argument: exactly(`(tool|ability|function)(_(name|id|slug))?|callable`),
	doubtful: exactly(`route|endpoint|path`), hints: words(`rest_(api|route|endpoint)s?|wp_json`),
}, {
	what:     "runs SQL",
	tool:     words(`sql|mysql|wpdb|(db|database)_query|query_(db|database)`),
	argument: words(`sql`),
	doubtful: exactly(`query|queries|statements?`), hints: words(`sql|mysql|wpdb`),
}, {
	what:     "reads or changes any table",
	tool:     words(`(db|database)_(select|insert|update|delete|search|replace)`),
	doubtful: exactly(`table(_name)?`), hints: words(`rows?`),
}, {
	what:     "runs or installs code",
	tool:     words(`eval|` + runs + `(php|code|script|snippet)|(install|upload|activate)_(plugin|theme)|(plugin|theme)_(install|upload|activate)`),
	argument: exactly(`(custom_)?(php|js|javascript|script)(_code)?|source_code`),
	doubtful: exactly(`code|snippet|source|bundle`), hints: words(`php|js|javascript|snippets?`),
}, {
	what:     "runs commands",
	tool:     words(`shell|bash|exec$|` + runs + `(wp_?)?(cli|commands?)`),
	argument: exactly(`((wp_|cli_|shell_)*(command|cmd)s?(_line)?)|argv`),
}, {
	what:     "reads or writes files",
	tool:     words(`(read|write|edit|put|delete|search|list)_(files?|dir|directory)|(files?|fs)_(read|write|edit|put|delete|search)|filesystem`),
	argument: exactly(`(file_?|dir_|directory_|folder_|local_|absolute_|relative_)paths?`),
	doubtful: exactly(`(\w+_)?paths?|files?|dir|directory|folder`), hints: words(`files?|director(y|ies)|folders?|disk|abspath|wp_content|image`),
}}

// A dispatcher takes a name, and a free value to pass on.
var (
	dispatchedName      = exactly(`(name|id|slug|operation|op|action|method|route|endpoint|path|handler)(_name)?`)
	dispatchedArguments = exactly(`(tool_)?(arguments|args|params|parameters|input|payload)(_json)?`)
)

var (
	// As of a shop's download, whose `file` is a "File URL".
	describesURL = regexp.MustCompile(`(?i)^(the )?(file|image) URL\b[^,]*$`)
	camelHump    = regexp.MustCompile(`([a-z])([A-Z])`)
	separators   = regexp.MustCompile(`[^a-z0-9]+`)
)

func snakeCase(text string) string {
	return separators.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(text, "${1}_${2}")), "_")
}

// unbounded says what the tool reaches beyond its own job, such as "runs SQL". It is empty for an ordinary tool.
func (o *offered) unbounded() string {
	name := snakeCase(o.source[strings.LastIndexAny(o.source, " /")+1:]) // with no namespace or prefix, which name the plugin
	arguments, dispatches := freeArguments(o.input)
	if dispatches {
		return reaches[0].what
	}
	for _, r := range reaches {
		if (len(arguments) > 0 || o.input.Open()) && r.tool.MatchString(name) || slices.ContainsFunc(arguments, func(p schema.Property) bool {
			return r.argument != nil && r.argument.MatchString(p.Name) ||
				r.doubtful != nil && r.doubtful.MatchString(p.Name) && r.hints.MatchString(name+"_"+snakeCase(o.about+" "+p.Schema.Description))
		}) {
			return r.what
		}
	}
	return ""
}

// freeArguments lists the members, at any depth, that take any text or any object, with their names in snake case.
func freeArguments(s *schema.Schema) (free []schema.Property, dispatches bool) {
	var named, passes bool
	for _, p := range s.Properties {
		p.Name = snakeCase(p.Name)
		value := p.Schema
		for value.Items != nil {
			value = value.Items
		}
		named = named || value.Type == schema.TypeString && dispatchedName.MatchString(p.Name)
		if value.Type == schema.TypeString && value.Enum == nil && !describesURL.MatchString(value.Description) || value.Open() {
			free, passes = append(free, p), passes || dispatchedArguments.MatchString(p.Name)
		}
		inner, innerDispatches := freeArguments(value)
		free, dispatches = append(free, inner...), dispatches || innerDispatches
	}
	return free, dispatches || named && passes
}
