package caddymcp

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// option is one line of a block, and how to read it.
type option struct {
	// syntax is what follows the name. It is shown when the line has too few or too many words.
	syntax      string
	least, most int // words after the name; most may be many
	repeats     bool
	// read takes the words. The dispenser is at the last one, so it can read a block that follows.
	read func(d *caddyfile.Dispenser, words []string) error
}

const many = 1 << 20

// options are a block's, by name.
type options map[string]option

// one is an option of one word.
func one[T ~string](syntax string, into *T) option {
	return option{syntax: syntax, least: 1, most: 1, read: func(_ *caddyfile.Dispenser, words []string) error {
		*into = T(words[0])
		return nil
	}}
}

// list is an option of one or more words, which adds to its list each time.
func list[T ~string](syntax string, into *[]T) option {
	return option{syntax: syntax, least: 1, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
		appendWords(into, words)
		return nil
	}}
}

// sentence is an option of a text, which needs no quotes.
func sentence(into *string) option {
	return option{syntax: "<text>", least: 1, most: many, read: func(_ *caddyfile.Dispenser, words []string) error {
		*into = strings.Join(words, " ")
		return nil
	}}
}

// appendWords drops the commas that people put after a list's words.
func appendWords[T ~string](into *[]T, words []string) {
	for _, word := range words {
		if word != "," {
			*into = append(*into, T(strings.TrimSuffix(word, ",")))
		}
	}
	if *into == nil {
		*into = []T{} // Unset {$VARIABLES} have left only their commas. It was named, and checkLists must see that.
	}
}

// put sets a key of a map that is nil while its option is not named.
func put[M ~map[string]V, V any](into *M, key string, value V) {
	if *into == nil {
		*into = M{}
	}
	(*into)[key] = value
}

// toggle is an option that is on when it is named, and may say so.
func toggle(into *bool) option {
	return option{syntax: "[on|off]", most: 1, read: func(d *caddyfile.Dispenser, words []string) error {
		v := &values{expand: literal}
		*into = v.on("this switch", Setting(strings.Join(words, "")), true)
		return atLine(v.err, d.Token())
	}}
}

// atLine is Dispenser.WrapErr for a line that the dispenser may have left, and for an error that may be nil.
func atLine(err error, line caddyfile.Token) error {
	if err == nil {
		return nil
	}
	d := caddyfile.NewDispenser([]caddyfile.Token{line})
	d.Next()
	return d.WrapErr(err)
}

// readBlock reads the block that follows, if there is one. check, which may be nil, runs after each option, and its
// error is given that option's line.
func (o options) readBlock(d *caddyfile.Dispenser, check func() error) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		line, name := d.Token(), strings.ToLower(d.Val())
		option, known := o[name]
		switch {
		case d.Val() == "{":
			return d.Err("this option takes no block")
		case !known:
			return d.Errf("unknown option %q; the options here are %s", d.Val(), strings.Join(slices.Sorted(maps.Keys(o)), ", "))
		case seen[name] && !option.repeats:
			return d.Errf("%s is given twice; keep one", name)
		}
		seen[name] = true
		words := d.RemainingArgs()
		if len(words) < option.least || len(words) > option.most {
			return d.Errf("write it as: %s", strings.TrimSpace(name+" "+option.syntax))
		}
		// An unset {$VARIABLE} must not pass for the default.
		if slices.ContainsFunc(words, func(word string) bool { return strings.TrimSpace(word) == "" }) {
			return d.Errf("a value of %s is empty: give one, or leave the option out", name)
		}
		if err := option.read(d, words); err != nil {
			return err
		}
		if check != nil {
			if err := check(); err != nil {
				return atLine(err, line)
			}
		}
	}
	return nil
}
