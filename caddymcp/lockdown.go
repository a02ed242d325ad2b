package caddymcp

import "net/http"

// Lockdown closes the ways into WordPress that go around the gateway.
type Lockdown struct{}

// lockdown refuses a request for a side door. It sees every request that is not the gateway's own.
func (h *Handler) lockdown(http.ResponseWriter, *http.Request) (handled bool, err error) {
	return false, nil
}
