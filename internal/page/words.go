package page

import (
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Tier is a tier in plain words.
type Tier struct {
	Tier  policy.Tiers
	Name  string // as in the Caddyfile
	Title string
	Text  string
}

var tierWords = []Tier{
	{Tier: policy.Read, Title: "Read content", Text: "See posts, pages, media and how the site is set up, from any network address. " +
		"That includes every draft and scheduled post that you may see, other people's too. No personal data."},
	{Tier: policy.PII, Title: "See personal data", Text: "See users and commenters with their email addresses, and private or password-protected content."},
	{Tier: policy.Write, Title: "Write drafts", Text: "Create and edit drafts, propose edits, add tags or categories, and upload files, which anybody with the link can open. No public page changes."},
	{Tier: policy.Publish, Title: "Publish", Text: "Publish, change or take down what visitors see, including comments and menus."},
	{Tier: policy.Dangerous, Title: "Make dangerous changes", Text: "Delete for good, and change users, plugins, settings or code. Some of this cannot be undone."},
}

// Tiers describes each tier of the set.
func Tiers(set policy.Tiers) []Tier {
	var described []Tier
	for _, tier := range tierWords {
		if set.Has(tier.Tier) {
			tier.Name = tier.Tier.String()
			described = append(described, tier)
		}
	}
	return described
}

// Bare drops a URL's scheme, as people write a site's name. Templates have it as `bare`.
func Bare(url string) string {
	return strings.TrimPrefix(strings.TrimPrefix(url, "https://"), "http://")
}

// span is a run of a message, and the code in backticks that follows it.
type span struct{ Text, Code string }

func spans(message string) (all []span) {
	for strings.Count(message, "`") >= 2 {
		parts := strings.SplitN(message, "`", 3)
		all, message = append(all, span{parts[0], parts[1]}), parts[2]
	}
	return append(all, span{Text: message})
}
