package fault

// The reasons that come of how a site is run.
var (
	Maintenance = Upstream.add("wordpress_maintenance", 0, "WordPress is being updated, or a plugin has closed its REST API to signed-in users too. Credentials stay good.")
	LogInFirst  = Browser.add("log_in_first", 403, "The site keeps its login page secret, so the person must log in to WordPress before going on.")
)
