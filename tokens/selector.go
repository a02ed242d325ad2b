package tokens

import (
	"encoding/hex"
	"strings"
	"time"
)

// Selector names connections without the store's help. With no ID, User or Client, it takes all of a site's.
type Selector struct {
	ID     string    `json:"id,omitzero"`
	User   string    `json:"user,omitzero"`   // a login name, in any letter case
	Client string    `json:"client,omitzero"` // the id of an OAuth client, or a connection's name in any letter case
	Before time.Time `json:"before,omitzero"` // without ID: only those made before this
}

// Matches reports whether the selector takes the connection.
func (s Selector) Matches(c *Connection) bool {
	if s.ID != "" {
		return s.ID == c.ID
	}
	return c.Created.Before(s.Before) && s.IsOf(c)
}

// IsOf reports whether the connection is of the selector's user and client.
func (s Selector) IsOf(c *Connection) bool {
	return (s.User == "" || strings.EqualFold(s.User, c.User)) && (s.Client == "" || s.Client == c.ClientID || strings.EqualFold(s.Client, c.Name))
}

// IsID reports whether text has the form of a connection's id.
func IsID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == idBytes
}
