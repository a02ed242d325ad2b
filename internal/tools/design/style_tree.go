package design

import (
	"iter"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// maxStyleDepth is twice as deep as theme.json goes.
const maxStyleDepth = 20

// patched applies a JSON merge patch (RFC 7396), and drops the objects that it empties, as WordPress does.
func patched(tree, patch field.Map) field.Map {
	tree = field.Merge(tree, nil)
	for name, value := range patch {
		if value.Kind() == '{' {
			value = patched(tree.Object(name), patch.Object(name)).JSON()
		}
		if tree[name] = value; value.Kind() == 'n' || string(value) == "{}" {
			delete(tree, name)
		}
	}
	return tree
}

// nested gives the tree that holds only the value, at the path.
func nested(value jsontext.Value, path ...string) field.Map {
	for _, name := range slices.Backward(path) {
		value = field.Map{name: value}.JSON()
	}
	return schema.Members(value)
}

// leaves yields each value that is not an object, with its path. An object below maxStyleDepth counts as one.
func leaves(tree field.Map, under ...string) iter.Seq2[[]string, jsontext.Value] {
	return func(yield func([]string, jsontext.Value) bool) {
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			path := append(slices.Clip(under), name)
			if tree[name].Kind() != '{' || len(path) == maxStyleDepth {
				if !yield(path, tree[name]) {
					return
				}
				continue
			}
			for path, value := range leaves(tree.Object(name), path...) {
				if !yield(path, value) {
					return
				}
			}
		}
	}
}

// pruned keeps the leaves at the paths that keep accepts.
func pruned(tree field.Map, keep func(path []string) bool, under ...string) field.Map {
	kept := field.Map{}
	for name, value := range tree {
		path := append(slices.Clip(under), name)
		if value.Kind() != '{' && keep(path) {
			kept[name] = value
		} else if inner := pruned(tree.Object(name), keep, path...); len(inner) > 0 {
			kept[name] = inner.JSON()
		}
	}
	return kept
}

var shortPreset = regexp.MustCompile(`"var:(preset)\|([\w-]+)\|([\w-]+)"`)

// spelledOut writes var:preset|color|base as the CSS variable that WordPress answers with.
func spelledOut(value jsontext.Value) jsontext.Value {
	return shortPreset.ReplaceAll(value, []byte(`"var(--wp--$1--$2--$3)"`))
}
