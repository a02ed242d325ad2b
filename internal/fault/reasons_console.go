package fault

// The reasons of the console's forms.
var (
	RepeatedForm = Browser.add("repeated_form", 409, "A form of the console was sent before, and acts only once.")
)
