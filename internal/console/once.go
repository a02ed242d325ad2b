package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// replayFor is how long a form that comes again gets the answer of its first sending, which may show a token.
const replayFor = time.Minute

var errRepeated = fault.RepeatedForm.Page("This form was already sent",
	"A form acts once, so nothing was done again.",
	"Open the console to see what came of it.")

// answer is a form's answer, held back until it is stored.
type answer struct {
	Time    time.Time   `json:"t"`
	Status  int         `json:"s"`
	Headers http.Header `json:"h"`
	Body    []byte      `json:"b"`
}

func (a *answer) Header() http.Header    { return a.Headers }
func (a *answer) WriteHeader(status int) { a.Status = status }

func (a *answer) Write(data []byte) (int, error) {
	a.Body = append(a.Body, data...)
	return len(data), nil
}

func (a *answer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.Headers)
	w.WriteHeader(a.Status)
	_, _ = w.Write(a.Body) // The browser has left.
}

// actOnce serves a form so that it acts once, on whichever nodes it arrives. After a double click the browser shows only the
// second answer, so a repeat waits for the first and gets the same. A form is its fields, of which `once` differs on each page.
func (v *visit) actOnce(ctx context.Context, serve func(*visit, context.Context) error) error {
	id, box := formSecrets(v.r)
	key := store.Key{Site: v.URL, Kind: "form", ID: id}
	// If the store fails, the form goes on. Whatever grants access then fails too, while a pause or a disconnection must not.
	if unlock, err := v.Store.Lock(ctx, key); err == nil {
		defer unlock()
	} else if ctx.Err() != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // The second click cancels the first request.
	keep := store.Unlimited(ctx)
	if v.Caller != nil {
		keep = store.WithOwner(keep, strconv.Itoa(v.Caller.User.ID))
	}
	// The empty value outlasts a node that dies halfway.
	if first, err := v.Store.Swap(keep, key, nil, []byte{}, sessionLife); err == nil && !first {
		return v.replay(ctx, key, box)
	}
	w, a := v.w, &answer{Status: http.StatusOK, Headers: http.Header{}}
	v.w = a
	err := serve(v, ctx)
	if v.w, a.Time = w, time.Now(); err != nil || a.Status >= http.StatusBadRequest {
		_ = v.Store.Delete(ctx, key) // It failed, so a reload may try again.
	} else if plain, err := json.Marshal(a); err == nil {
		_ = v.Store.Put(keep, key, box.Seal(nil, nil, plain, nil), sessionLife) //nolint:gosec // The cipher picks its own nonce. If this fails, a repeat is refused.
	}
	if err == nil {
		a.send(w)
	}
	return err
}

func (v *visit) replay(ctx context.Context, key store.Key, box cipher.AEAD) error {
	sealed, err := v.Store.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	var a answer
	if plain, err := box.Open(nil, nil, sealed, nil); err != nil || json.Unmarshal(plain, &a) != nil || time.Since(a.Time) > replayFor {
		return errRepeated
	}
	a.send(v.w)
	return nil
}

// formSecrets names a form, and gives a cipher that only its sender can make again. So the store and the gateway's secret
// together do not give away a token in its answer.
func formSecrets(r *http.Request) (id string, box cipher.AEAD) {
	form := r.URL.RequestURI() + " " + r.PostForm.Encode()
	name, key := sha256.Sum256([]byte("name "+form)), sha256.Sum256([]byte("key "+form))
	block, _ := aes.NewCipher(key[:])            // The key's size is right.
	box, _ = cipher.NewGCMWithRandomNonce(block) // It takes any AES.
	return hex.EncodeToString(name[:16]), box
}
