package tokens

import "context"

// JWTDoor takes JWTs from the operator's identity provider.
type JWTDoor struct{}

// jwt lets in the bearer of one of the gateway's own access tokens, or of an identity provider's JWT.
func (k *Keeper) jwt(ctx context.Context, knock *Knock, _ string) (*Caller, error) {
	return nil, k.wrongGuess(ctx, knock, unauthorized(DoorOAuth, "bad_token", "The token is not valid for this site."))
}
