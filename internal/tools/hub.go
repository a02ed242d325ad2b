package tools

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// MaxHubSites is the most sites in a hub, and in one call of it.
const MaxHubSites = 1000

var (
	siteArg  = schema.Identifier("site", "From list_sites.").MaxLength(2000)
	sitesArg = schema.Strings("sites", `In place of site; ["*"] is all.`).MaxLength(2000).MaxItems(MaxHubSites)

	// HubArgs are the arguments that a hub takes out of a call.
	HubArgs = schema.Object(siteArg, sitesArg)
)

// ListSites is the hub's own tool.
var ListSites = Define(Tool{
	Name: "list_sites", Title: "List the sites",
	Description: "List the WordPress sites that this token reaches, with your user and tiers on each. Every other tool takes one of them as site.",
	Tier:        policy.Read, Hints: Reads,
})

// ownPrefix goes before a plugin's argument that has the name of one of HubArgs.
const ownPrefix = "tool_"

// HubDeclaration is the tool as a hub lists it, for a caller who holds the tiers on some site.
func (t *Tool) HubDeclaration(held policy.Tiers) (jsontext.Value, error) {
	if t == ListSites {
		return t.declaration(held)
	}
	tool, input := *t, *t.Input
	tool.Input, input.Properties = &input, []schema.Property{siteArg.Require()}
	if t.Hints.ReadOnly {
		input.Properties = slices.Clone(HubArgs.Properties)
	}
	for _, arg := range t.Input.Properties {
		if _, taken := HubArgs.Property(arg.Name); taken {
			arg.Name = ownPrefix + arg.Name
		}
		input.Properties = append(input.Properties, arg)
	}
	return tool.declaration(held)
}

// OwnArguments gives back their names to the arguments that HubDeclaration renamed.
func (t *Tool) OwnArguments(arguments jsontext.Value) jsontext.Value {
	for _, taken := range HubArgs.Properties {
		if _, renamed := t.Input.Property(taken.Name); !renamed {
			continue
		}
		if members := schema.Members(arguments); members.Has(ownPrefix + taken.Name) {
			members[taken.Name] = members[ownPrefix+taken.Name]
			delete(members, ownPrefix+taken.Name)
			arguments = members.JSON()
		}
	}
	return arguments
}
