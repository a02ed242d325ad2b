package fault

// The errors of OAuth.
var (
	InvalidRequest          = OAuth.add("invalid_request", 400, "A parameter is missing, repeated or not valid.")
	InvalidClient           = OAuth.add("invalid_client", 401, "The client is not known, and must register again, or its secret is missing or wrong. A page says so with 400.")
	InvalidGrant            = OAuth.add("invalid_grant", 400, "The code or the refresh token is of no use. The client must connect again.")
	InvalidScope            = OAuth.add("invalid_scope", 400, "A refresh asks only for tiers that the connection was not granted.")
	InvalidTarget           = OAuth.add("invalid_target", 400, "`resource` is not this site.")
	InvalidRedirectURI      = OAuth.add("invalid_redirect_uri", 400, "The redirect URI is unsafe, not allowed, or not one that the client registered.")
	InvalidClientMetadata   = OAuth.add("invalid_client_metadata", 400, "The body of a registration is not valid.")
	UnauthorizedClient      = OAuth.add("unauthorized_client", 400, "The operator has banned this client, or does not allow it or its redirect URI. A page says so with 403.")
	UnsupportedGrantType    = OAuth.add("unsupported_grant_type", 400, "`grant_type` is neither `authorization_code` nor `refresh_token`.")
	UnsupportedResponseType = OAuth.add("unsupported_response_type", 400, "`response_type` is not `code`.")
	AccessDenied            = OAuth.add("access_denied", 403, "The person did not approve, or clients may not register themselves.")
	TemporarilyUnavailable  = OAuth.add("temporarily_unavailable", 429, "The connection refreshes too often or, with 503, the gateway failed. The client keeps its tokens.")
)

// The reasons that only a person in a browser meets.
var (
	Declined          = Browser.add("declined", 403, "The person said no on WordPress's page.")
	SignInExpired     = Browser.add("sign_in_expired", 400, "The sign-in took too long.")
	SignInUsed        = Browser.add("sign_in_used", 400, "The sign-in was finished before.")
	OtherBrowser      = Browser.add("other_browser", 403, "The sign-in began in another browser, or cookies are blocked.")
	BadState          = Browser.add("bad_state", 400, "The link is incomplete, or belongs to no sign-in of this site.")
	BadClientDocument = Browser.add("bad_client_document", 400, "The client's metadata document could not be fetched, is withdrawn, or is not valid.")
	ForgedConsent     = Browser.add("forged_consent", 403, "The consent form was sent from another site, or was changed.")
	ForgedRequest     = Browser.add("forged_request", 403, "A request to the console came from another page, or from an earlier session.")
	BadForm           = Browser.add("bad_form", 400, "A form of the console is damaged or too large.")
	NoPage            = Browser.add("no_page", 404, "The console has no such page.")
	Failed            = Browser.add("failed", 500, "A page or a command failed. The log has the cause.")
)

// The reasons that are found in records alone.
var (
	ToolError          = Record.add("tool_error", 0, "A plugin's tool answered with an error of its own.")
	Lockdown           = Record.add("lockdown", 0, "`lockdown` refused a request that went to WordPress past the gateway.")
	CodeReused         = Record.add("code_reused", 0, "An OAuth code came a second time, so its connection was ended.")
	RefreshTokenReused = Record.add("refresh_token_reused", 0, "A refresh token came long after it was replaced, so its connection was ended.")
	RecordsLost        = Record.add("records_lost", 0, "Records reached the log but not the store. `count` says how many.")
)
