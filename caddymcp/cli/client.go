package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
)

// ask sends a request to the route of the named command, and reads its answer.
func ask[Response, Request any](cmd *cobra.Command, name string, request Request) (response Response, err error) {
	return readAnswer[Response](send(cmd, name, siteQuery(cmd), request))
}

// send posts a request to the route of the named command, with a query.
func send[Request any](cmd *cobra.Command, name, query string, request Request) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return callRoute(cmd, name, query, bytes.NewReader(body))
}

func readAnswer[Response any](answer io.ReadCloser, err error) (none Response, _ error) {
	if err != nil {
		return none, err
	}
	defer answer.Close()
	var response Response
	if err := json.UnmarshalRead(answer, &response); err != nil {
		return none, fmt.Errorf("reading the answer of Caddy's admin endpoint: %w. Check that --address is that endpoint and not a site", err)
	}
	return response, nil
}

// answerBody is a whole page when --address is a site's.
var answerBody = regexp.MustCompile(`(?s)(HTTP \d+): .*`)

func siteQuery(cmd *cobra.Command) string {
	if site := textFlag(cmd, "site"); site != "" {
		return "site=" + url.QueryEscape(site)
	}
	return ""
}

// callRoute is send for a body that need not be JSON.
func callRoute(cmd *cobra.Command, name, query string, body io.Reader) (io.ReadCloser, error) {
	address := cmp.Or(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(textFlag(cmd, "address")), "http://"), "/"), caddy.DefaultAdminListen)
	if strings.HasPrefix(address, "/") {
		address = "unix/" + address
	}
	target := strings.TrimSuffix(apiPrefix+strings.ReplaceAll(name, " ", "/")+"?"+query, "?")
	resp, err := caddycmd.AdminAPIRequest(address, http.MethodPost, target, nil, body)
	if err == nil {
		return resp.Body, nil
	}
	// Caddy gives the answer's body only as part of its error's text.
	var refusal struct {
		Error string `json:"error"`
	}
	if _, text, ok := strings.Cut(err.Error(), "{"); ok && json.Unmarshal([]byte("{"+text), &refusal) == nil {
		return nil, errors.New(printable(refusal.Error))
	}
	if strings.HasSuffix(err.Error(), "permission denied") {
		return nil, fmt.Errorf("this user may not open Caddy's admin endpoint %s: run the command with sudo, or as Caddy's user", address)
	}
	cause := answerBody.ReplaceAllString(err.Error(), "$1")
	return nil, fmt.Errorf("no gateway answers at Caddy's admin endpoint %s: %s. Check that a Caddy with this module is running, and give its admin endpoint with --address", address, cause)
}
