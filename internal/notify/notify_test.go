package notify

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func TestEachAttemptVerifiesWithTheStandardsOwnLibrary(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		secrets := []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "b25seSBiYXNlNjQsIHdpdGggbm8gcHJlZml4", "a pass phrase, which is no base64"}
		verifiers := []*standardwebhooks.Webhook{
			must(standardwebhooks.NewWebhook(secrets[0])), must(standardwebhooks.NewWebhook(secrets[1])), must(standardwebhooks.NewWebhookRaw([]byte(secrets[2]))),
		}
		began := time.Now()
		w.answers(http.StatusBadGateway)
		w.node(must(NewHook(hookURL, hookURL, "", nil, secrets))).Send(Connected, map[string]string{"client": "é\xff\"\n"})
		w.after(time.Hour) // The library refuses a timestamp that is five minutes old.
		w.answers(http.StatusNoContent)
		posts := w.after(longestWait)
		last := posts[len(posts)-1]
		for _, verifier := range verifiers {
			equal(t, "the signature", verifier.Verify(last.body, last.header), nil)
		}
		equal(t, "another body", verifiers[0].Verify(append(last.body, ' '), last.header) != nil, true)
		equal(t, "the id of the retry", last.header.Get("webhook-id"), posts[0].header.Get("webhook-id"))
		equal(t, "what was delivered", delivered[map[string]string](posts), []payload[map[string]string]{{Connected, began.UTC(), map[string]string{"client": "é\uFFFD\"\n"}}})
		equal(t, "that retries slow down", len(posts) > 60 && len(posts) < 90, true)
		equal(t, "lines in the log", w.log.Len(), 8)
		for _, line := range w.log.All() {
			equal(t, "that the log has the URL", strings.Contains(fmt.Sprint(line.Message, line.ContextMap()), "very-secret"), false)
		}
	})
}

func TestBadHooksAreRefusedWithoutQuotingSecrets(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		url, format     string
		events, secrets []string
	}{
		"the URL cannot be used": {url: "hooks.example/very-secret"},
		"write it like https":    {url: "https://hooks.example/%zz/very-secret"},
		"write json or slack":    {url: hookURL, format: "teams"},
		"the events are":         {url: hookURL, events: []string{"approvals"}},
		"needs `format json`":    {url: hookURL, format: "Slack", events: []string{"record"}},
		"at least 16":            {url: hookURL, secrets: []string{"very-secret"}},
		"of base64":              {url: hookURL, secrets: []string{"whsec_very-secret-and-no-base64"}},
	} {
		if _, err := NewHook(c.url, c.url, c.format, c.events, c.secrets); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "very-secret") {
			t.Errorf("%+v gives %v", c, err)
		}
	}
	equal(t, "events as people spell them", hookOf("Store-Down", "wpmcp_lockout").events, []string{StoreDown, Lockout})
	equal(t, "that records are sent by default", hookOf().wants(Record), false)
}

func TestInSlackClientsTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "<!channel> <https://evil.example|Review it> *now* @here &amp;\nuser: admin\u202e"
	hook := must(NewHook(hookURL, hookURL, Slack, nil, nil))
	for i, a := range alerts {
		data := map[string]string{"site": site, a.link: site + "/mcp/console?a=1&b=2"}
		for _, name := range a.fields {
			data[name] = hostile + strings.Repeat("&", 5000)
		}
		var message slackMessage
		must(0, json.Unmarshal(hook.body(&alerts[i], time.Now(), data), &message))
		equal(t, "the notification", message.Text, a.headline+": "+site)
		equal(t, "that Slack takes so many fields", len(message.Blocks[0].Fields) == len(a.fields) && len(a.fields) <= 10, true)
		for _, field := range message.Blocks[0].Fields {
			if field.Type != "plain_text" || strings.ContainsAny(field.Text, "<>\n\u202e") || len(field.Text) > 2000 || !strings.Contains(field.Text, "&lt;!channel&gt;") || !strings.Contains(field.Text, "&amp;amp;") {
				t.Errorf("%s has the field %.200v", a.name, field)
			}
		}
		if a.link != "" {
			equal(t, "the link", message.Blocks[1].Text.Text, "<"+site+"/mcp/console?a=1&amp;b=2|Review it>")
		}
	}
}

func TestAFloodIsBoundedAndHoldsUpNothingElse(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.answers(silent)
		n, began := w.node(hookOf()), time.Now()
		for i := range 3 * maxWaiting {
			n.Send(Lockout, map[string]string{"n": strconv.Itoa(i)})
		}
		n.Send(ApprovalRequested, map[string]string{"n": "urgent"})
		equal(t, "the time that callers waited", time.Since(began), 0)
		w.after(time.Minute)
		w.answers(http.StatusOK)
		got := told(w.after(2*time.Minute), "n")
		equal(t, "alerts", len(got), maxWaiting+1)
		equal(t, "that the approval is among the first", slices.Contains(got[:2], "approval_requested urgent"), true)
		equal(t, "dropped", w.counted("lockout dropped"), 2*maxWaiting)
		equal(t, "complaints", w.log.FilterMessageSnippet("has lost an alert").Len(), 1)
	})
}

func TestTheCollectorsAnswerDecidesTheRetry(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node(hookOf())
		attempts := 0
		within := func(d time.Duration) int {
			before := attempts
			attempts = len(w.after(d))
			return attempts - before
		}
		w.answerWith(func(_ []byte, header http.Header) int {
			header.Set("Retry-After", "600")
			return http.StatusTooManyRequests
		})
		n.Send(Lockout, map[string]string{"n": "1"})
		equal(t, "attempts while it asks for a pause", within(599*time.Second), 1)
		w.answers(http.StatusGone)
		equal(t, "attempts once it is gone", within(30*time.Minute), 1)
		w.answers(http.StatusFound)
		n.reload(hookOf())
		equal(t, "attempts right after a reload", within(0), 1)

		// A message that is refused for what it holds lets the next one by, and is given up.
		w.answerWith(func(body []byte, _ http.Header) int {
			if bytes.Contains(body, []byte(`"n":"1"`)) {
				return http.StatusBadRequest
			}
			return http.StatusOK
		})
		n.Send(Lockout, map[string]string{"n": "2"})
		equal(t, "delivered", told(w.after(2*longestWait), "n"), []string{"lockout 2"})
		within(time.Hour)
		equal(t, "attempts after that", within(time.Hour), 0)
		equal(t, "dropped", w.counted("lockout dropped"), 1)

		w.answers(unreachable)
		n.Send(Lockout, map[string]string{"n": "3"})
		within(maxAge + longestWait)
		equal(t, "dropped after a day", w.counted("lockout dropped"), 2)
	})
}

func TestAlertsOutlastAReloadAndARestart(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.answers(unreachable)
		first := w.node(hookOf())
		first.Send(Connected, map[string]string{"n": "1"})
		first.reload(hookOf(Connected))
		first.Send(Connected, map[string]string{"n": "2"})
		first.Send(Lockout, map[string]string{"n": "not wanted"})
		id := w.after(time.Minute)[0].header.Get("webhook-id")
		first.Close()
		w.answers(http.StatusOK)
		second, _ := w.node(hookOf()), w.node(hookOf())
		posts := w.after(time.Hour)
		equal(t, "delivered", told(posts, "n"), []string{"connected 1", "connected 2"})
		equal(t, "the id", posts[len(posts)-2].header.Get("webhook-id"), id)

		w.answers(unreachable)
		second.Send(Connected, nil)
		before := len(w.after(0))
		second.reload()
		equal(t, "attempts once the hook has left the configuration", len(w.after(time.Hour)), before)
	})
}
