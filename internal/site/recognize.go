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

	record *installation
	member member
	now    landmarks
	unseen error // why now is not known
}

func (v *visit) recognize(ctx context.Context) (err error) {
	if v.record, err = v.installationOf(ctx, v.URL); err == nil && v.record == nil {
		v.record, err = v.found(ctx)
	}
	if err == nil {
		v.member, err = store.LoadOr[member](ctx, v.Store, memberKey(v.URL, v.user.ID), nil)
	}
	if err != nil {
		return err
	}
	came := time.Now().UTC()
	if len(v.member) == 0 && !v.record.Inferred && v.record.Landmarks.Taken.IsZero() && time.Since(v.record.Since) < clockSkew {
		came = v.record.Since // The first to come is of the installation by definition.
		v.member = v.enrol(ctx, v.user.ID, nil, holder{v.user.Registered, came})
	}
	switch {
	case !v.record.Ended.IsZero() || v.record.Arriving != "":
	case v.by != nil && v.by.Registered() != v.user.Registered && v.member.has(v.by.Registered()):
		// Only the same user of the same installation has a connection's password, whatever has become of the dates.
		if v.member, err = v.redate(ctx, v.user.ID, v.by.Registered(), v.user.Registered); err == nil {
			v.look(ctx)
			v.remember(ctx, true, true)
		}
	default:
		err = v.judge(ctx)
	}
	if err != nil {
		return err
	}
	if !v.record.Ended.IsZero() || v.record.Arriving != "" {
		return cmp.Or[error](v.replace(ctx, v.record), errMoved)
	}
	v.network.Store(v.record.Network)
	v.user.Tenure = v.enrol(ctx, v.user.ID, v.member, holder{v.user.Registered, came}).tenure(v.user.Registered)
	return nil
}

// vouched reports whether the user is known to be of the installation on record.
func (v *visit) vouched() bool {
	return v.member.has(v.user.Registered) && !v.member.came(v.user.Registered).After(v.record.Vouched)
}

// displaces reports whether the user has the id of another who has come before.
func (v *visit) displaces() bool { return len(v.member) > 0 && !v.member.has(v.user.Registered) }

// judge sets the record's Ended if this WordPress is another, and otherwise keeps the record up to date.
//
// Only an administrator sees what others have left, and only an administrator can always tell. Anybody else is let in
// where there is doubt, and sees no more than is their own.
func (v *visit) judge(ctx context.Context) (err error) {
	r, known := v.record, v.member.has(v.user.Registered)
	mustProve := v.user.Can("manage_options") && !v.vouched()
	if known && !mustProve && !r.Network && !r.Vouch && time.Since(r.Landmarks.Taken) < landmarksStand {
		return nil
	}
	v.look(ctx)
	if !r.Vouch {
		if r.Ended, err = v.rebuilt(ctx); err == nil && r.Ended.IsZero() && mustProve {
			r.Ended, err = v.judgeByUsers(ctx)
		}
		if err != nil {
			return err
		}
	}
	stands := r.Landmarks.standIn(&v.now)
	// An earlier installation may be back, even where nothing else shows that this one has gone.
	if !r.Ended.IsZero() || !r.Vouch && !mustProve && v.unseen == nil && (v.displaces() || !stands && len(v.now.all()) > 0 && (!known || r.Network)) {
		if r.Next, err = v.returning(ctx); err != nil {
			return err
		}
		if r.Next != "" && r.Ended.IsZero() {
			r.Ended = time.Now().UTC()
		}
	}
	if r.Ended.IsZero() {
		v.remember(ctx, mustProve, stands)
	}
	return nil
}

func (v *visit) look(ctx context.Context) {
	r := v.record
	if v.now, v.unseen = r.Landmarks.look(ctx, v.wp); v.unseen == nil && !r.Network && time.Since(r.Landmarks.Taken) >= landmarksStand {
		r.Network, v.unseen = isNetwork(ctx, v.wp)
	}
	if v.unseen != nil {
		v.now = landmarks{}
	}
}

// remember stores what a visit has shown of the installation. If that fails, the next one shows it again.
func (v *visit) remember(ctx context.Context, proven, stands bool) {
	r := v.record
	// A user who may be of another installation must not swap this one's landmarks for their own. A super admin, who
	// needs no role, is of every site of a network.
	renew := v.unseen == nil && !v.now.Taken.Equal(r.Landmarks.Taken) && (proven || stands || v.vouched() && !v.user.Capabilities[policy.EveryCapability] || r.Landmarks.Taken.IsZero())
	if !renew && !proven && (!r.Vouch || !v.vouched()) {
		return
	}
	if proven {
		v.member = v.enrol(ctx, v.user.ID, v.member, holder{v.user.Registered, time.Now().UTC()})
	}
	_, _ = store.Update(ctx, v.Store, installationKey(v.URL), func(stored *installation, _ bool) (time.Duration, error) {
		if stored.Name != r.Name {
			return 0, errMoved
		}
		if renew {
			stored.Landmarks, stored.Network = v.now, r.Network
		}
		if proven {
			stored.Vouched, stored.Inferred = time.Now().UTC(), false
		}
		stored.Vouch = stored.Vouch && !proven && !v.vouched()
		return 0, nil
	})
}

// rebuilt returns when the installation ended if its posts show that it has, and otherwise zero. Any editor can change
// posts, so where a site has users of its own, it also takes an id that was handed out again.
func (v *visit) rebuilt(ctx context.Context) (ended time.Time, err error) {
	r, old := v.record, &v.record.Landmarks
	switch {
	case old.standIn(&v.now), !r.Network && !v.displaces(), old.Taken.IsZero() && !r.Inferred:
		return ended, nil
	case old.Taken.IsZero():
		// Only the time tells, and what was stored after these posts were made is the new site's.
		return v.now.born(ctx, v.wp, r.Since)
	}
	if ended, err = v.now.born(ctx, v.wp, old.Taken.Add(-clockSkew)); !ended.IsZero() || v.displaces() && old.missed(&v.now) {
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
	// membersAsked is the most that WordPress gives at once.
	membersAsked = 100
	eldersAsked  = 10
)

func (v *visit) accounts(ctx context.Context, query url.Values) ([]account, error) {
	query["context"], query["_fields"] = []string{"edit"}, []string{"id,registered_date"}
	found, err := wordpress.Get[[]account](ctx, v.wp, "/wp/v2/users", query)
	if refused(err) {
		return nil, nil
	}
	return found, err
}

// judgeByUsers returns when the installation ended, or zero if it has not.
func (v *visit) judgeByUsers(ctx context.Context) (ended time.Time, err error) {
	r := v.record
	members, err := v.membersOf(ctx, v.URL)
	if err != nil {
		return ended, err
	}
	ended, remains, err := v.firstRemaining(ctx, members)
	if err != nil || remains && !ended.After(r.Vouched) {
		return time.Time{}, err
	}
	if r.Network {
		ended = time.Now().UTC() // Whoever remains may have been of both sites.
	}
	// All who were known may just have been deleted. Then the site still has somebody who was there before them.
	elders, err := v.accounts(ctx, url.Values{"orderby": {"registered_date"}, "order": {"asc"}, "per_page": {strconv.Itoa(eldersAsked)}})
	if err = cmp.Or(err, v.unseen); err != nil {
		return ended, err
	}
	stands, listed := r.Landmarks.standIn(&v.now), len(elders) > 0
	elders = append(elders, account{v.user.ID, v.user.Registered})
	elder := !listed && (stands || len(r.Landmarks.all()) == 0) || slices.ContainsFunc(elders, func(a account) bool {
		return !registration(a.Registered).After(r.Since) && (len(members[a.ID]) == 0 || members[a.ID].has(a.Registered))
	})
	// A site may lose its posts, but gains no old ones. A network's site has nothing else to go by.
	alike := stands || len(r.Landmarks.all()) == 0 || !r.Network && !r.Landmarks.missed(&v.now)
	if elder && alike && !v.displaces() {
		return time.Time{}, nil
	}
	if oldest := registration(elders[0].Registered); r.Inferred && listed && oldest.After(r.Since) && oldest.Before(ended) {
		ended = oldest
	}
	return ended, nil
}

// firstRemaining returns when the first of the members came whom WordPress still has, or the present time.
func (v *visit) firstRemaining(ctx context.Context, members map[int]member) (first time.Time, remains bool, err error) {
	ids := slices.SortedFunc(maps.Keys(members), func(a, b int) int { return members[a].latest().Came.Compare(members[b].latest().Came) })
	var include []string
	for _, id := range ids[:min(len(ids), membersAsked)] {
		include = append(include, strconv.Itoa(id))
	}
	var found []account
	if len(include) > 0 {
		found, err = v.accounts(ctx, url.Values{"include": {strings.Join(include, ",")}, "per_page": {strconv.Itoa(membersAsked)}})
	}
	first = time.Now().UTC()
	for _, a := range append(found, account{v.user.ID, v.user.Registered}) {
		if came := members[a.ID].came(a.Registered); !came.IsZero() && !came.After(first) {
			first, remains = came, true
		}
	}
	return first, remains, err
}

// returning names the earlier installation at this URL that the user's WordPress is, or gives "".
func (v *visit) returning(ctx context.Context) (string, error) {
	earlier, err := v.Earlier(ctx, v.URL)
	for _, name := range earlier {
		record, err := v.installationOf(ctx, name)
		if err != nil {
			return "", err
		}
		members, err := v.membersOf(ctx, name)
		if err != nil {
			return "", err
		}
		if record == nil || record.Network && !record.Landmarks.standIn(&v.now) {
			continue
		}
		if !v.user.Can("manage_options") {
			members = map[int]member{v.user.ID: members[v.user.ID]}
		}
		// Somebody who was only let in may be of the installation that followed.
		came, remains, err := v.firstRemaining(ctx, members)
		if err != nil || remains && (!came.After(record.Vouched) || record.Landmarks.standIn(&v.now) && !v.record.Landmarks.standIn(&v.now)) {
			return name, err
		}
	}
	return "", err
}
