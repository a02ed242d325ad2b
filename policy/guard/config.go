package guard

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Config is one of the operator's `guard` lines.
type Config struct {
	// Kind is sql, path or wp_cli.
	Kind      string   `json:"kind"`
	Tool      string   `json:"tool"`
	Arguments []string `json:"arguments"`
	// ReportOnly records what the guard would refuse, and lets it pass. Default: false.
	ReportOnly bool `json:"report_only,omitempty"`

	// SafeMode, for sql and wp_cli, refuses what destroys data. Default: true.
	SafeMode *bool `json:"safe_mode,omitempty"`
	// ReadOnly, for sql, refuses every change. Default: false.
	ReadOnly bool `json:"read_only,omitempty"`
	// Refuse, for wp_cli, lists more commands and flags.
	Refuse []string `json:"refuse,omitempty"`
	// Access, for path, is read, search or write. Default: write, the strictest.
	Access string `json:"access,omitempty"`
	// Under, for path, lists the folders that a path must be in. Default: any in the site.
	Under []string `json:"under,omitempty"`
	// PHP, for path, lists the folders in which PHP may be written. Default: none.
	PHP []string `json:"php,omitempty"`
}

var (
	// options lists what each kind of guard takes beside report_only.
	options  = map[string][]string{"sql": {"read_only", "safe_mode"}, "path": {"access", "under", "php"}, "wp_cli": {"safe_mode", "refuse"}}
	toolName = regexp.MustCompile(`^[\w*/.:-]+$`)
	// refusable matches an entry of `refuse` that some command could match.
	refusable = regexp.MustCompile(`^(--[\w-]+|\w[\w:-]*( +\w[\w:-]*)*)$`)
)

// Bind checks the line, and makes its guard. Tool is a name or a pattern, here or in the plugin.
func (c Config) Bind() (b Binding, err error) {
	b = Binding{ReportOnly: c.ReportOnly, tool: policy.Slug(c.Tool), arguments: policy.Words(c.Arguments...)}
	b.Kind = strings.NewReplacer("wp-cli", "wp_cli", "wpcli", "wp_cli").Replace(strings.ToLower(c.Kind))
	switch unsafe := c.SafeMode != nil && !*c.SafeMode; b.Kind {
	case "sql":
		b.Guard = SQL{ReadOnly: c.ReadOnly, Unsafe: unsafe}
	case "wp_cli":
		b.Guard = CLI{Unsafe: unsafe, Refuse: commaSeparated(c.Refuse)}
	case "path":
		jail := Path{Access: cmp.Or(Access(strings.ToLower(c.Access)), Write), Under: commaSeparated(c.Under), PHP: commaSeparated(c.PHP)}
		b.Guard, err = jail, jail.Validate()
	default:
		return b, errors.New("the kinds of guard are sql, path and wp_cli")
	}
	if !toolName.MatchString(c.Tool) || len(c.Arguments) == 0 {
		return b, errors.New("name a tool and its argument, as in `guard sql acme_run_sql query`")
	}
	for name, set := range map[string]bool{
		"read_only": c.ReadOnly, "safe_mode": c.SafeMode != nil, "refuse": c.Refuse != nil, "access": c.Access != "", "under": c.Under != nil, "php": c.PHP != nil,
	} {
		if set && !slices.Contains(options[b.Kind], name) {
			return b, fmt.Errorf("%s is for another kind of guard; this one takes %s and report_only", name, strings.Join(options[b.Kind], ", "))
		}
	}
	for _, entry := range commaSeparated(c.Refuse) {
		if !refusable.MatchString(entry) {
			return b, fmt.Errorf("refuse cannot match %q: write the first words of a command, as in `cron event run`, or a flag alone, as in `--network`", entry)
		}
	}
	return b, err
}

// commaSeparated is policy.Words for items that may hold spaces.
func commaSeparated(lists []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
