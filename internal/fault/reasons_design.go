package fault

// NoGlobalStyles is the reason for which a theme's look cannot be changed.
var NoGlobalStyles = failure("no_global_styles", "The active theme does not take its look from global styles.")
