// Package site holds the tools for the site as a whole: its description, settings, plugins and health, and background jobs.
package site

import (
	"context"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/people"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type siteInfo struct {
	Site struct {
		Name        string `json:"name"`
		Description string `json:"description,omitzero"`
		URL         string `json:"url"`
		Timezone    string `json:"timezone"` // in which dates are given and taken
	} `json:"site"`
	// The login name is personal data, so the user has no name here until they pick another.
	User struct {
		ID    int      `json:"id"`
		Name  string   `json:"name,omitzero"`
		Roles []string `json:"roles"`
	} `json:"user"`
	Door          string                 `json:"door"`
	Tiers         policy.Tiers           `json:"tiers"`
	Withheld      []withheld             `json:"withheld"`
	NeedApproval  []string               `json:"need_approval,omitempty"`
	ChangesPaused bool                   `json:"changes_paused,omitzero"`
	Privacy       string                 `json:"privacy"`
	PostTypes     []tools.PostType       `json:"post_types"`
	Taxonomies    []tools.Taxonomy       `json:"taxonomies"`
	Plugins       []integrations.Noticed `json:"plugins,omitempty"`
	Limits        tools.Limits           `json:"limits"`
}

// withheld is a tier or some tools that the caller cannot use.
type withheld struct {
	Tier  string   `json:"tier,omitzero"`
	Tools []string `json:"tools,omitempty"`
	Why   string   `json:"why"`
}

var _ = tools.Declare(tools.Tool{
	Name: "site_info", Title: "About this site",
	Description: "Call this first. Returns the site, your WordPress user and tiers, the post types and taxonomies, " +
		"the limits, and what is withheld from you and why.",
	Tier: policy.Read, Hints: tools.Reads,
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		index, err := c.WP.Index(ctx)
		if err != nil {
			return tools.Plan{}, err
		}
		overview := c.Gateway.Overview(ctx)
		info := siteInfo{
			Door: overview.Door, Tiers: c.Access.Held(), Withheld: listWithheld(c.Access, overview.Catalogue),
			NeedApproval: overview.Approval, ChangesPaused: overview.ReadOnly, Privacy: c.Site.Privacy.String(), Limits: overview.Limits,
		}
		info.Site.Name, info.Site.Description = wordpress.PlainText(index.Name), wordpress.PlainText(index.Description)
		info.Site.URL, info.Site.Timezone = c.Site.URL, tools.Timezone(index)
		info.Plugins = integrations.Notice(c, index.Namespaces)
		info.User.ID, info.User.Roles = c.User.ID, c.User.Roles
		if !people.HoldsLogin(c.User.Name, c.User.Login) {
			info.User.Name = policy.Hidden.Addresses(c.User.Name)
		}
		if info.PostTypes, err = tools.ListPostTypes(ctx, c); err != nil {
			return tools.Plan{}, err
		}
		if info.Taxonomies, err = tools.ListTaxonomies(ctx, c); err != nil {
			return tools.Plan{}, err
		}
		return tools.Reply(info)
	},
})

// listWithheld names no tool that the site does not offer, since to a caller those do not exist.
func listWithheld(access *policy.Access, catalogue *tools.Catalogue) []withheld {
	var list []withheld
	for _, tier := range (policy.All &^ access.Held()).Each() {
		list = append(list, withheld{Tier: tier.String(), Why: access.Explain(access.Lacks(tier), policy.Need{Base: tier})})
	}
	for _, tool := range catalogue.All() {
		reason := access.Decide(tool.Need())
		if reason == "" || reason == fault.ToolNotOffered {
			continue
		}
		why := access.Explain(reason, tool.Need())
		at := slices.IndexFunc(list, func(w withheld) bool { return w.Why == why })
		if at < 0 {
			at, list = len(list), append(list, withheld{Why: why})
		}
		list[at].Tools = append(list[at].Tools, tool.Name)
	}
	return list
}
