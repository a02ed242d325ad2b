package fault

// The reasons for which a request is refused, whatever it asks.
var (
	WrongHost          = Request.add("wrong_host", 404, "The host is not WordPress's home address, as with `www.`. The message has the right one.")
	Misconfigured      = Request.add("misconfigured", 503, "A placeholder gave this site a value that cannot be used. The log names it.")
	BadOrigin          = Request.add("bad_origin", 403, "The client runs in a page whose origin is not in `origins`.")
	Paused             = Request.add("paused", 503, "The operator or the site's owner has paused the endpoint.")
	WritesPaused       = Request.add("writes_paused", 503, "The operator or the site's owner has paused changes. Reading works.")
	RateLimited        = Request.add("rate_limited", 429, "A quota is spent. `Retry-After` says for how long.")
	BadMethod          = Request.add("bad_method", 405, "The endpoint takes POST alone.")
	BadContentType     = Request.add("bad_content_type", 415, "The body is not sent as `application/json`.")
	TooLarge           = Request.add("too_large", 413, "The body is over the caller's limit. As a tool's error: the call needs more `memory` than one may take.")
	MemoryBusy         = Request.add("memory_busy", 503, "Other large calls hold the gateway's `memory`. Try again.")
	SlowSender         = Request.add("slow_sender", 408, "The body came too slowly.")
	BadJSON            = Request.add("bad_json", 400, "The body is not valid JSON.")
	TooDeep            = Request.add("too_deep", 400, "The JSON is nested too deeply.")
	DuplicateKey       = Request.add("duplicate_key", 400, "An object in the JSON has a key twice.")
	BadRequest         = Request.add("bad_request", 400, "The message is not valid JSON-RPC or MCP, or a command or a form was given a wrong value.")
	HeaderMismatch     = Request.add("header_mismatch", 400, "A header that mirrors the body, such as `Mcp-Name`, differs from it.")
	UnsupportedVersion = Request.add("unsupported_version", 400, "The gateway does not speak that revision of MCP. `supported` lists those that it does.")
	UnknownMethod      = Request.add("unknown_method", 404, "The gateway has no such MCP method.")
	UnknownPrompt      = Request.add("unknown_prompt", 400, "The site has no prompt of that name.")
)

// The reasons for which a credential is refused.
var (
	NoCredential     = SignIn.add("no_credential", 401, "No `Authorization` header arrived. Every OAuth client starts so.")
	BadScheme        = SignIn.add("bad_scheme", 401, "The `Authorization` header is neither `Bearer` nor `Basic`.")
	UnsetVariable    = SignIn.add("unset_variable", 401, "The token is empty, or is the name of a variable that the client did not expand.")
	DoorClosed       = SignIn.add("door_closed", 401, "The site does not take this kind of credential. OAuth's page says so with 404.")
	BadToken         = SignIn.add("bad_token", 401, "The token is cut short, rotated, forged or another site's.")
	BadPassword      = SignIn.add("bad_password", 401, "WordPress does not accept the application password. A sign-in's page says so with 400.")
	Expired          = SignIn.add("expired", 401, "The token or its connection has expired.")
	Revoked          = SignIn.add("revoked", 401, "The connection was revoked, or its credential replaced.")
	Suspended        = SignIn.add("suspended", 401, "WordPress refuses the connection's application password.")
	WrongIssuer      = SignIn.add("wrong_issuer", 401, "The JWT's `iss` is not the identity provider's.")
	WrongAudience    = SignIn.add("wrong_audience", 401, "The JWT was issued for something else.")
	NotYetValid      = SignIn.add("not_yet_valid", 401, "The JWT's `nbf` is in the future.")
	BadClaims        = SignIn.add("bad_claims", 401, "The JWT lacks a claim, or needs an extension that the gateway does not know.")
	NotAnAccessToken = SignIn.add("not_an_access_token", 401, "The JWT is an ID token, or of another kind that grants no access.")
	NotLinked        = SignIn.add("not_linked", 403, "The JWT's subject is linked to no WordPress user.")
	NotAMember       = SignIn.add("not_a_member", 403, "The user has no role on this site of the network.")
	WrongAddress     = SignIn.add("wrong_address", 403, "The credential, or the console, works only from other addresses.")
	LockedOut        = SignIn.add("locked_out", 429, "Too many wrong credentials, or unknown hosts, came from this address.")
	ProviderDown     = SignIn.add("provider_down", 503, "The identity provider's keys could not be fetched.")
)

// The ways in which the store fails.
var (
	StoreDown    = Store.add("store_down", 503, "The store does not answer. Service resumes by itself when it does.")
	StoreLost    = Store.add("store_lost", 503, "The store has lost data. Restore it, or accept the loss.")
	StoreDamaged = Store.add("store_damaged", 503, "The store's file cannot be read. Move it away, and import a backup.")
	NoSecret     = Store.add("no_secret", 503, "The store's secret file can be neither read nor made.")
	WrongSecret  = Store.add("wrong_secret", 503, "This node's `secret` is not the one that the store was sealed with.")
)

// The ways in which WordPress fails to answer.
var (
	Unreachable      = Upstream.add("wordpress_unreachable", 0, "PHP or its web server is down, or cannot be reached.")
	WordPressTimeout = Upstream.add("wordpress_timeout", 0, "WordPress did not answer within `timeout`. A change may still have been made.")
	WordPressBusy    = Upstream.add("wordpress_busy", 0, "The site's `concurrency` is used up, so the request was not sent.")
	Redirected       = Upstream.add("wordpress_redirect", 0, "WordPress answered with a redirect. Set `url` to where it leads.")
	NotJSON          = Upstream.add("wordpress_not_json", 0, "The answer is a page, or is not what this route of the REST API gives.")
	WordPressTooBig  = Upstream.add("wordpress_too_large", 0, "WordPress's answer is too large, or its web server found the request so.")
	Crashed          = Upstream.add("wordpress_error", 0, "PHP stopped with a fatal error. On a page it can also be a plugin that blocks the check of a credential.")
	PasswordsOff     = Upstream.add("application_passwords_off", 0, "A plugin disables application passwords, or WordPress believes that it is on plain HTTP.")
)
