package tools

// Conventions says once, in the server's instructions, what holds for many tools. A client may not pass it on, so no
// call may depend on it: a refusal or a result says the same when it matters.
const Conventions = "A post's type is post (the default), page, or another from site_info, which also names the taxonomies. " +
	"Lists take page and per_page, and give items and total. " +
	"A change gives a change_id for undo_change; read its warning and differences, if it has any. " +
	"An idempotency_key is any unique text: repeating a call with it returns the first result and changes nothing. " +
	"An edit with a version is refused if the post has changed since. " +
	"Private and password-protected posts need the pii tier, and reveal is recorded. " +
	"Script, event handlers, frames, forms and style sheets need the dangerous tier."
