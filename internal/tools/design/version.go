package design

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

func versionOf(thing field.Map, resource *tools.Resource) jsontext.Value {
	return schema.Quote(field.Digest(field.Pick(thing, resource.State)))
}

// checkVersion keeps a new content from replacing an edit that the caller has not seen. reader is the tool that gives the version.
func checkVersion(c *tools.Call, e *tools.Edit, reader string) error {
	switch {
	case e.Undoing != nil || e.Creating():
	case e.Sent.Has("content") && !c.Args.Has("version"):
		return fault.BadArgument("version", "replacing content needs the version that %s gives for this id", reader)
	case c.Args.Has("version") && c.Args.String("version") != field.Digest(e.Before):
		err := fault.StaleVersion.Errorf("%s has changed since you read it. Nothing was saved. Read it again with %s, and make your edit on that.", e.Thing, reader)
		if e.Sent.Has("content") {
			err.Fields = map[string]string{"diff": tools.StaleDiff("the content that you sent", e.Sent.String("content"), e.Before.String("content"))}
		}
		return err
	}
	return nil
}
