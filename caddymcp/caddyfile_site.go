package caddymcp

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
)

// siteBlock reads the block that a directive stands in. Caddy keeps that in a field which it does not export. Should
// the field go, the load still makes the same checks, and only their lines are lost.
type siteBlock struct{ reflect.Value }

func siteBlockOf(helper httpcaddyfile.Helper) (_ siteBlock, ok bool) {
	block := reflect.ValueOf(helper).FieldByName("parentBlock")
	return siteBlock{block}, block.IsValid() && block.Type() == reflect.TypeFor[caddyfile.ServerBlock]() && !block.FieldByName("IsNamedRoute").Bool()
}

// id is the same for all directives of the block.
func (b siteBlock) id() uintptr { return b.FieldByName("Segments").Pointer() }

// lines gives the words of each line, at any depth.
func (b siteBlock) lines() (lines [][]string) {
	for _, segment := range b.FieldByName("Segments").Seq2() {
		last := ""
		for _, token := range segment.Seq2() {
			if place := fmt.Sprint(token.FieldByName("File"), token.FieldByName("Line")); place != last {
				lines, last = append(lines, nil), place
			}
			lines[len(lines)-1] = append(lines[len(lines)-1], token.FieldByName("Text").String())
		}
	}
	return lines
}

// mayDefine lists the placeholders that the lines may define: all on a line of `map` and, since `vars` has several forms,
// any word as a variable. The load is exact.
func mayDefine(lines [][]string) (names []string) {
	for _, line := range lines {
		names = append(names, varsPrefix+line[0])
		for _, word := range line[1:] {
			switch line[0] {
			case "map":
				names = append(names, strings.Trim(word, "{}"))
			case "vars":
				names = append(names, varsPrefix+word)
			}
		}
	}
	return names
}

// siteDirectives are those of one site block so far that have no matcher.
type siteDirectives struct {
	block    uintptr
	handlers []*Handler
}

// checkInSite makes the checks of Handler.checkInPlace and checkReached for which a site block's text is enough.
func (h *Handler) checkInSite(helper httpcaddyfile.Helper, directive caddyfile.Segment, hasMatcher bool) error {
	drafts := h.drafts()
	failure := checkReferences(drafts)
	block, known := siteBlockOf(helper)
	if known {
		lines := sync.OnceValue(block.lines)
		undefined := checkPlaceholders(append(drafts, h.chooser()), sync.OnceValue(func() []string { return mayDefine(lines()) }))
		// A named route may define more.
		if undefined != nil && !slices.ContainsFunc(lines(), func(line []string) bool { return line[0] == "invoke" }) {
			failure = cmp.Or(failure, undefined)
		}
	}
	if failure != nil {
		return failure.atWord(directive)
	}
	if !known || hasMatcher || len(drafts) == 0 {
		return nil
	}
	earlier, _ := helper.BlockState[moduleName].(siteDirectives)
	if earlier.block != block.id() {
		earlier = siteDirectives{block: block.id()}
	}
	if slices.ContainsFunc(earlier.handlers, func(other *Handler) bool { return other.hides(drafts[0]) }) {
		return atLine(drafts[0].errHidden(), directive[0])
	}
	if h.UseProfile == "" {
		helper.BlockState[moduleName] = siteDirectives{earlier.block, append(slices.Clip(earlier.handlers), drafts[0])}
	}
	return nil
}
