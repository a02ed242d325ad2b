package tools

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
)

// MaskContent masks the fields of something that the site publishes. texts are further ones that visitors get with it.
func (c *Call) MaskContent(state field.Map, texts ...string) field.Map {
	return field.MaskContent(state, c.Exposure(), c.WP.Home.Hostname(), texts...)
}

// MaskState masks fields of the thing that a change is about.
func (c *Call) MaskState(ch *change.Change, state field.Map) field.Map {
	if ch.Personal || ch.Private {
		return field.Mask(state, c.Exposure(), ch.Personal)
	}
	return c.MaskContent(state)
}
