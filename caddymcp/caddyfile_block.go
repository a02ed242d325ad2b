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

func appendWords[T ~string](into *[]T, words []string) {
	for _, word := range words {
		*into = append(*into, T(word))
	}
}

// readBlock reads the block that follows, if there is one. check, which may be nil, runs after each option, and its
// error is given that option's line.
func (o options) readBlock(d *caddyfile.Dispenser, check func() error) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name := strings.ToLower(d.Val())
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
		if err := option.read(d, words); err != nil {
			return err
		}
		if check != nil {
			if err := check(); err != nil {
				return d.WrapErr(err)
			}
		}
	}
	return nil
}
