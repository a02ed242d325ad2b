package fault

// ServerError is OAuth's word for a failure after which a client may keep its tokens, and may also start a new sign-in.
var ServerError = OAuth.add("server_error", 503, "WordPress has lately begun to refuse the connection's password. The client keeps its tokens, and may connect again.")
