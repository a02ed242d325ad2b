package fault

// The reasons that concern what a change does, and what visitors get.
var (
	NoEffect    = failure("no_effect", "WordPress would store, or has stored, none of the new values. The message names the fields.")
	NotThisSite = refusal("not_this_site", "The address is not a page of this site, or is one of the gateway's own.")
)
