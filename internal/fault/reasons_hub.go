package fault

// The reasons of the hub.
var (
	UnknownSite     = refusal("unknown_site", "The hub's token has no connection to that site. `list_sites` names its sites.")
	SiteUnavailable = refusal("site_unavailable", "The hub has a connection to the site, but this Caddy offers the caller no endpoint for it.")
	NotARead        = refusal("not_a_read", "`sites` was given to a tool that can change something. Changes go to one `site` at a time.")
)
