package notify

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxValue bounds each field of an alert, in characters.
const maxValue = 500

// payload is the body of the json format.
type payload[T any] struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}

func encode[T any](value T) []byte {
	body, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It has only text, numbers and times.
	return body
}

func (h *Hook) body(a *alert, at time.Time, data map[string]string) []byte {
	clipped := make(map[string]string, len(data))
	for name, value := range data {
		clipped[name] = fmt.Sprintf("%.*s", maxValue, value)
	}
	if h.format == Slack {
		return encode(slackMessageOf(a, clipped))
	}
	return encode(payload[map[string]string]{a.name, at.UTC(), clipped})
}

type slackMessage struct {
	// Text is what a notification shows. Slack reads markup in it, so it holds nothing that a client wrote.
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type   string      `json:"type"`
	Text   *slackText  `json:"text,omitzero"`
	Fields []slackText `json:"fields,omitempty"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitzero"`    // only for plain_text
	Verbatim bool   `json:"verbatim,omitzero"` // only for mrkdwn
}

// Slack's links, mentions and dates are all in angle brackets. See https://docs.slack.dev/messaging/formatting-message-text.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackPlain gives a text in which Slack reads no markup, link or mention, and which cannot start a line of its own.
func slackPlain(text string) slackText {
	const longest = 300 // Slack refuses a field of over 2,000 characters, and escaping makes up to five of one.
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, fmt.Sprintf("%.*s", longest, text))
	return slackText{Type: "plain_text", Text: slackEscape.Replace(text), Emoji: new(false)}
}

func slackMessageOf(a *alert, data map[string]string) slackMessage {
	headline := slackPlain(a.headline)
	if site := data["site"]; site != "" {
		headline = slackPlain(a.headline + ": " + site)
	}
	section := slackBlock{Type: "section", Text: &headline}
	for _, name := range a.fields {
		if data[name] != "" {
			section.Fields = append(section.Fields, slackPlain(name+": "+data[name]))
		}
	}
	message := slackMessage{Text: headline.Text, Blocks: []slackBlock{section}}
	// The link is the gateway's own.
	if link := data[a.link]; link != "" {
		message.Blocks = append(message.Blocks, slackBlock{Type: "section", Text: &slackText{Type: "mrkdwn", Text: "<" + slackEscape.Replace(link) + "|Review it>", Verbatim: true}})
	}
	return message
}
