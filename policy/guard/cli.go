package guard

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// CLI judges one WP-CLI command. Its values are the parts of that command, in
// order: a string is a command line, a list holds its words, an object its flags.
type CLI struct {
	Unsafe bool     // lets commands pass that reset, drop, import, dump, empty or delete
	Refuse []string // more commands ("cron event run") and flags ("--network") to refuse
}

var (
	// These run code or SQL, print secrets, or make a credential that goes around the gateway.
	neverRun = []string{
		"eval", "eval-file", "shell", "server", "package", "config", "core config", "cli update", "cli alias",
		"profile eval", "profile eval-file", "db query", "db cli", "db connect", "db search",
		"user application-password", "user session list",
		"--require", "--exec", "--path", "--ssh", "--ssh-args", "--http", "--alias", "--config", "--prompt",
	}
	// WP-CLI still takes these old names.
	oldNames = map[string]string{"sql": "db", "blog": "site"}
	// The db commands hand any other flag to the MySQL client, where it can run SQL or load a library.
	dbFlags = set(`yes quiet porcelain tables exclude_tables add-drop-table format fields orderby order size_format
		human-readable decimals scope network all-tables all-tables-with-prefix url skip-plugins skip-themes no-color`)
	destructive = set(`reset drop import export dump empty delete clean uninstall remove destroy truncate prune`)
	// After one of these, a word is a name or a value and no longer a subcommand.
	lastVerbs   = set(`help get list search search-replace status path activate deactivate install update create add set is-active is-installed`)
	commandName = regexp.MustCompile(`^[a-z0-9][a-z0-9_:-]*$`)
)

// Check implements [Guard].
func (g CLI) Check(values []jsontext.Value, _ bool) error {
	var words []string
	for _, value := range values {
		more, err := commandWords(value)
		if err != nil {
			return err
		}
		words = append(words, more...)
	}
	// Some plugins split at every space, whatever the quotes say.
	loose := strings.FieldsFunc(strings.Join(words, " "), func(c rune) bool { return unicode.IsSpace(c) || c == '"' || c == '\'' })
	if err := g.check(words); err != nil || slices.Equal(words, loose) {
		return err
	}
	return g.check(loose)
}

func (g CLI) check(words []string) error {
	c := readCommand(words)
	if len(c.names) > 0 && !commandName.MatchString(c.names[0]) {
		return fmt.Errorf("%.60q is not the name of a WP-CLI command; start with one, as in: plugin list", c.names[0])
	}
	for _, refused := range [][]string{neverRun, g.Refuse} {
		if i := slices.IndexFunc(refused, c.uses); i >= 0 {
			return fmt.Errorf("WP-CLI's %q is never run through the gateway", refused[i])
		}
	}
	for _, word := range words {
		if word = fold(word); strings.Contains(word, "wp-config") || strings.Contains(word, "user_pass") {
			return errors.New("a command may name neither wp-config.php nor user_pass")
		}
	}
	if i := slices.IndexFunc(c.flags, func(flag string) bool { return !dbFlags[flag] }); i >= 0 && c.uses("db") {
		return fmt.Errorf("db would hand the flag --%.60s to the MySQL client; leave it out", c.flags[i])
	}
	if verb := c.destructiveWord(); verb != "" && !g.Unsafe {
		return fmt.Errorf("safe mode refuses WP-CLI's %.60q, as it does all that resets, drops, imports, dumps, empties or deletes", verb)
	}
	return nil
}

// command is a command line in lower case. WP-CLI takes flags at any position.
type command struct{ names, flags []string }

func readCommand(words []string) command {
	var c command
	for _, word := range words {
		word = strings.ToLower(strings.TrimSpace(word))
		switch {
		case strings.HasPrefix(word, "-"):
			flag, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
			if flag != "" {
				c.flags = append(c.flags, flag)
			}
		case word == "", len(c.names) == 0 && word == "wp":
		case len(c.names) == 0 && oldNames[word] != "":
			c.names = append(c.names, oldNames[word])
		default:
			c.names = append(c.names, word)
		}
	}
	return c
}

// uses reports whether the command has the flag, or starts with the words, of entry.
func (c command) uses(entry string) bool {
	entry = strings.ToLower(entry)
	if flag, ok := strings.CutPrefix(entry, "--"); ok {
		return slices.Contains(c.flags, flag)
	}
	i := 0
	for word := range strings.FieldsSeq(strings.TrimPrefix(entry, "wp ")) {
		if i >= len(c.names) || c.names[i] != word {
			return false
		}
		i++
	}
	return true
}

// destructiveWord goes by the verb, so that it covers plugins' commands too.
func (c command) destructiveWord() string {
	hasVerb := func(word string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(word, func(c rune) bool { return !unicode.IsLetter(c) }),
			func(part string) bool { return destructive[part] })
	}
	for _, name := range c.names {
		if lastVerbs[name] {
			break
		}
		if hasVerb(name) {
			return name
		}
	}
	for _, flag := range c.flags {
		if hasVerb(flag) && !strings.HasPrefix(flag, "skip-") && !strings.HasPrefix(flag, "no-") || flag == "log" {
			return "--" + flag
		}
	}
	return ""
}

func commandWords(value jsontext.Value) ([]string, error) {
	if value.Kind() == '{' && len(value) <= maxValue {
		return flagWords(value)
	}
	words, err := texts(value)
	if err != nil || value.Kind() != '"' {
		return words, err
	}
	return splitLine(strings.TrimSpace(words[0]))
}

func flagWords(object jsontext.Value) ([]string, error) {
	var flags map[string]jsontext.Value
	if err := json.Unmarshal(object, &flags); err != nil {
		return nil, err
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		values, err := texts(flags[name])
		if err != nil { // a number or a switch
			values = []string{string(flags[name])}
		}
		words = append(words, "--"+name+"="+strings.Join(values, ","))
	}
	return words, nil
}

// splitLine splits as a shell does, and refuses all that a shell would expand.
func splitLine(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	for _, c := range line + " " {
		switch {
		case unicode.IsControl(c) && c != '\t' && (quote == 0 || c != '\n' && c != '\r'):
			return nil, errors.New("the command has a line break or control character; send one command, on one line")
		case c == quote:
			quote = 0
		case quote == '"' && strings.ContainsRune("$`\\", c), quote == 0 && strings.ContainsRune("$`\\;&|<>(){}[]*?~#!", c):
			return nil, fmt.Errorf("the command has %q, which a shell would act on; send one command, with such values in single quotes", c)
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && unicode.IsSpace(c):
			if word.Len() > 0 {
				words = append(words, word.String())
			}
			word.Reset()
		default:
			word.WriteRune(c)
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("the command opens a quote with %c and does not close it", quote)
	}
	return words, nil
}
