package fault

// ClientBanned is the reason of `client ban`.
var ClientBanned = SignIn.add("client_banned", 403, "The operator has banned this OAuth client from every site.")
