package fault

// TierCapped is the refusal of a ceiling.
var TierCapped = refusal("tier_capped", "The call needs a tier that the site does not give to the user's role or group.")
