package site

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Nothing in the REST API names an installation, so the gateway goes by three kinds of evidence:
//
//	a password  only the same user of the same installation has a connection's
//	users       an id with its date of registration (holders.go); a network's sites share theirs
//	posts       the ids and dates of the oldest ones (landmarks.go), which any editor can change
//
// Only an administrator sees what others have left, and only an administrator can list the users. So an administrator
// must prove to be of the installation. Anybody else is let in if that is uncertain, and sees no more than is their own.

// Recognize comes between WordPress's word on a user and any use of it. It sets aside what the store keeps of another
// installation, and gives the user their Tenure. wp signs in as the user, with the password of the connection by, if any.
//
// A user who has come before costs no request, except on a network.
func (s *Site) Recognize(ctx context.Context, wp wordpress.Client, user *wordpress.User, by *tokens.Connection) (err error) {
	const rounds = 4 // to finish a move, to make one, and to start the next record
	for range rounds {
		v := visit{Site: s, wp: wp, user: user, by: by}
		if err = v.recognize(context.WithoutCancel(ctx)); !errors.Is(err, errMoved) {
			break
		}
	}
	return err
}

// OfNetwork reports whether the site was one of a network when Recognize last ran.
func (s *Site) OfNetwork() bool { return s.network.Load() }

// visit weighs one user's WordPress against the installation on record.
type visit struct {
	*Site
	wp   wordpress.Client
	user *wordpress.User
	by   *tokens.Connection

	record   *installation
	holders  holders   // of the user's id
	posts    landmarks // as they are now, once readPosts has run
	postsErr error
}

// known reports whether the user has come before.
func (v *visit) known() bool { return v.holders.has(v.user.Registered) }

// proven reports whether the user is certain to be of the installation on record.
func (v *visit) proven() bool {
	return v.known() && !v.holders.came(v.user.Registered).After(v.record.Proven)
}

// idReused reports whether the user has the id of another who has come before.
func (v *visit) idReused() bool { return len(v.holders) > 0 && !v.known() }

// postsRemain reports whether WordPress still has any of the posts on record.
func (v *visit) postsRemain() bool { return v.record.Landmarks.anyIn(&v.posts) }

func (v *visit) recognize(ctx context.Context) (err error) {
	if v.record, err = v.installationOf(ctx, v.URL); err == nil && v.record == nil {
		v.record, err = v.startRecord(ctx)
	}
	if err == nil {
		v.holders, err = store.LoadOr[holders](ctx, v.Store, holdersKey(v.URL, v.user.ID), nil)
	}
	if err != nil {
		return err
	}
	r, arrival := v.record, holder{v.user.Registered, time.Now().UTC()}
	if len(v.holders) == 0 && !r.Inferred && r.Landmarks.Taken.IsZero() && time.Since(r.Since) < clockSkew {
		arrival.Came = r.Since // The first to come is of the installation by definition.
		v.holders = v.enrol(ctx, v.user.ID, nil, arrival)
	}
	if !r.moving() {
		if err := v.judge(ctx); err != nil {
			return err
		}
	}
	if r.moving() {
		return cmp.Or[error](v.replace(ctx, r), errMoved)
	}
	v.network.Store(r.Network)
	v.user.Tenure = v.enrol(ctx, v.user.ID, v.holders, arrival).tenure(v.user.Registered)
	return nil
}

// judge sets the record's Ended and Next if this WordPress is another, and otherwise keeps the record up to date.
func (v *visit) judge(ctx context.Context) (err error) {
	r := v.record
	// The connection's password works, so only the user's date of registration is new.
	if v.by != nil && v.by.Registered() != v.user.Registered && v.holders.has(v.by.Registered()) {
		if v.holders, err = v.redate(ctx, v.user.ID, v.by.Registered(), v.user.Registered); err == nil {
			v.readPosts(ctx)
			v.updateRecord(ctx, true)
		}
		return err
	}
	mustProve := v.user.Can("manage_options") && !v.proven()
	if v.known() && !mustProve && !r.Network && !r.OperatorVouches && r.Landmarks.fresh() {
		return nil
	}
	v.readPosts(ctx)
	if !r.OperatorVouches {
		err = v.findEnd(ctx, mustProve)
	}
	if err == nil && r.Ended.IsZero() {
		v.updateRecord(ctx, mustProve)
	}
	return err
}

func (v *visit) readPosts(ctx context.Context) {
	r := v.record
	if v.posts, v.postsErr = r.Landmarks.reread(ctx, v.wp); v.postsErr == nil && !r.Network && !r.Landmarks.fresh() {
		r.Network, v.postsErr = isNetwork(ctx, v.wp)
	}
	if v.postsErr != nil {
		v.posts = landmarks{}
	}
}

// updateRecord stores what a visit has shown of the installation. If that fails, the next one shows it again.
// proves means that the visit has shown the user to be of it.
func (v *visit) updateRecord(ctx context.Context, proves bool) {
	r := v.record
	// A user who may be of another installation must not swap this one's landmarks for their own. A super admin, who
	// needs no role, is of every site of a network.
	ownPosts := proves || v.postsRemain() || v.proven() && !v.user.Capabilities[policy.EveryCapability] || r.Landmarks.Taken.IsZero()
	newPosts := ownPosts && v.postsErr == nil && !v.posts.Taken.Equal(r.Landmarks.Taken)
	spendsVouch := r.OperatorVouches && v.proven()
	if !newPosts && !proves && !spendsVouch {
		return
	}
	if proves {
		v.holders = v.enrol(ctx, v.user.ID, v.holders, holder{v.user.Registered, time.Now().UTC()})
	}
	_, _ = store.Update(ctx, v.Store, installationKey(v.URL), func(stored *installation, _ bool) (time.Duration, error) {
		if stored.Name != r.Name {
			return 0, errMoved
		}
		if newPosts {
			stored.Landmarks, stored.Network = v.posts, r.Network
		}
		if proves {
			stored.Proven, stored.Inferred = time.Now().UTC(), false
		}
		stored.OperatorVouches = stored.OperatorVouches && !proves && !v.proven()
		return 0, nil
	})
}

// findEnd sets the record's Ended if the installation has gone, and Next if an earlier one is back.
func (v *visit) findEnd(ctx context.Context, mustProve bool) (err error) {
	r := v.record
	if r.Ended, err = v.endByPosts(ctx); err == nil && r.Ended.IsZero() && mustProve {
		r.Ended, err = v.endByUsers(ctx)
	}
	// An earlier installation may be back, even where nothing else shows that this one has gone.
	otherPosts := !v.postsRemain() && len(v.posts.all()) > 0
	suspect := !mustProve && v.postsErr == nil && (v.idReused() || otherPosts && (!v.known() || r.Network))
	if err != nil || r.Ended.IsZero() && !suspect {
		return err
	}
	if r.Next, err = v.findEarlier(ctx); r.Next != "" && r.Ended.IsZero() {
		r.Ended = time.Now().UTC()
	}
	return err
}

// endByPosts returns when the installation ended if its posts show that it has, and otherwise zero. Any editor can change
// posts, so where a site has users of its own, it also takes an id that was handed out again.
func (v *visit) endByPosts(ctx context.Context) (ended time.Time, err error) {
	r, old := v.record, &v.record.Landmarks
	switch {
	case v.postsRemain(), !r.Network && !v.idReused(), old.Taken.IsZero() && !r.Inferred:
		return ended, nil
	case old.Taken.IsZero():
		// Only the time tells, and what was stored after these posts were made is the new site's.
		return v.posts.installedAfter(ctx, v.wp, r.Since)
	}
	if ended, err = v.posts.installedAfter(ctx, v.wp, old.Taken.Add(-clockSkew)); !ended.IsZero() || v.idReused() && v.posts.anyOlder(old.Taken) {
		return time.Now().UTC(), nil
	}
	return ended, err
}

// account is a user as an administrator can list them.
type account struct {
	ID         int    `json:"id"`
	Registered string `json:"registered_date"`
}

const (
	// accountsAsked is the most that WordPress gives at once.
	accountsAsked = 100
	oldestAsked   = 10
)

func (v *visit) accounts(ctx context.Context, query url.Values) ([]account, error) {
	query["context"], query["_fields"] = []string{"edit"}, []string{"id,registered_date"}
	found, err := wordpress.Get[[]account](ctx, v.wp, "/wp/v2/users", query)
	if refused(err) {
		return nil, nil
	}
	return found, err
}

// endByUsers returns when the installation ended, or zero if it has not.
func (v *visit) endByUsers(ctx context.Context) (ended time.Time, err error) {
	r := v.record
	byID, err := v.holdersByID(ctx, v.URL)
	if err != nil {
		return ended, err
	}
	ended, remains, err := v.firstRemaining(ctx, byID)
	if err != nil || remains && !ended.After(r.Proven) {
		return time.Time{}, err
	}
	if r.Network {
		ended = time.Now().UTC() // Whoever remains may have been of both sites.
	}
	// All who were known may just have been deleted. Then the site still has somebody who was there before them.
	oldest, err := v.accounts(ctx, url.Values{"orderby": {"registered_date"}, "order": {"asc"}, "per_page": {strconv.Itoa(oldestAsked)}})
	if err = cmp.Or(err, v.postsErr); err != nil {
		return ended, err
	}
	listed, samePosts := len(oldest) > 0, v.postsRemain() || len(r.Landmarks.all()) == 0
	oldest = append(oldest, account{v.user.ID, v.user.Registered})
	usersFit := !listed && samePosts || slices.ContainsFunc(oldest, func(a account) bool {
		return !registration(a.Registered).After(r.Since) && (len(byID[a.ID]) == 0 || byID[a.ID].has(a.Registered))
	})
	// A site may lose its posts, but gains no old ones. A network's site has nothing else to go by.
	postsFit := samePosts || !r.Network && !v.posts.anyOlder(r.Landmarks.Taken)
	if usersFit && postsFit && !v.idReused() {
		return time.Time{}, nil
	}
	if first := registration(oldest[0].Registered); r.Inferred && listed && first.After(r.Since) && first.Before(ended) {
		ended = first
	}
	return ended, nil
}

// firstRemaining returns when the first of the users came whom WordPress still has, or the present time.
func (v *visit) firstRemaining(ctx context.Context, byID map[int]holders) (first time.Time, remains bool, err error) {
	ids := slices.SortedFunc(maps.Keys(byID), func(a, b int) int { return byID[a].latest().Came.Compare(byID[b].latest().Came) })
	var include []string
	for _, id := range ids[:min(len(ids), accountsAsked)] {
		include = append(include, strconv.Itoa(id))
	}
	var found []account
	if len(include) > 0 {
		found, err = v.accounts(ctx, url.Values{"include": {strings.Join(include, ",")}, "per_page": {strconv.Itoa(accountsAsked)}})
	}
	first = time.Now().UTC()
	for _, a := range append(found, account{v.user.ID, v.user.Registered}) {
		if came := byID[a.ID].came(a.Registered); !came.IsZero() && !came.After(first) {
			first, remains = came, true
		}
	}
	return first, remains, err
}

// findEarlier names the earlier installation at this URL that the user's WordPress is, or gives "".
func (v *visit) findEarlier(ctx context.Context) (string, error) {
	earlier, err := v.Earlier(ctx, v.URL)
	for _, name := range earlier {
		record, err := v.installationOf(ctx, name)
		if err != nil {
			return "", err
		}
		byID, err := v.holdersByID(ctx, name)
		if err != nil {
			return "", err
		}
		if record == nil || record.Network && !record.Landmarks.anyIn(&v.posts) {
			continue
		}
		if !v.user.Can("manage_options") {
			byID = map[int]holders{v.user.ID: byID[v.user.ID]}
		}
		// Somebody who was only let in may be of the installation that followed.
		came, remains, err := v.firstRemaining(ctx, byID)
		if err != nil || remains && (!came.After(record.Proven) || record.Landmarks.anyIn(&v.posts) && !v.postsRemain()) {
			return name, err
		}
	}
	return "", err
}
