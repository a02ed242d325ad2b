package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Kind is a kind of thing that stores text.
type Kind struct {
	Name string // in the plural, as the argument kinds takes it
	// Search reads the things, usually with Search.Collection. A refusal of WordPress's is reported as not searched.
	Search func(ctx context.Context, s *Search) error
}

// Register adds kinds while the program initialises. They are searched in that order.
func Register(more ...Kind) { kinds = append(kinds, more...) }

// Thing is one thing that stores text.
type Thing struct {
	Target string // such as post:7
	Type   string // its post type or taxonomy, if it has one
	Title  string
	Texts  []match.Field
	// Private marks a thing that needs pii. A caller without that tier learns nothing of it.
	Private bool
	Caution string // for the result's note, if the thing is found
	// Change gives the calls that store the new values of some Texts, by field.
	Change func(changed field.Map) []tools.Invocation
}

// Texts picks the named fields of an item, as HTML.
func Texts(item field.Map, names ...string) []match.Field {
	texts := make([]match.Field, 0, len(names))
	for _, name := range names {
		if item[name].Kind() == '"' {
			texts = append(texts, match.Field{Name: name, Value: item.String(name)})
		}
	}
	return texts
}

// hit is a thing in which the text occurs.
type hit struct {
	Thing

	matches  []fieldMatch
	inMarkup int
	failures []string
}

type fieldMatch struct {
	match.Result

	field   string
	changed bool
}

// Search is one search of a site.
type Search struct {
	Call *tools.Call

	args     schema.Args
	matcher  *match.Matcher
	named    []string // the kinds and post types that the call names
	deadline time.Time
	take     func(*hit) error
	leaves   func(*Thing) bool // may be nil

	titles      map[string]string // of the things that matched, by target
	inMarkup    int
	caution     string
	notSearched []string
	unlisted    int // further reasons for notSearched
}

// searchTime ends a search before its client gives up, which most do after a minute.
const searchTime = 45 * time.Second

// errEnough ends a search that has found all that its caller can take.
var errEnough = errors.New("enough is found")

func newSearch(c *tools.Call, args schema.Args, textArg string) (*Search, error) {
	matcher, err := tools.Matcher(args, textArg)
	return &Search{Call: c, args: args, matcher: matcher, deadline: time.Now().Add(searchTime), titles: map[string]string{}}, err
}

func (s *Search) run(ctx context.Context) error {
	if err := s.readKinds(ctx); err != nil {
		return err
	}
	for _, kind := range kinds {
		if len(s.named) > 0 && !slices.Contains(s.named, kind.Name) && kind.Name != postsKind {
			continue
		}
		err := s.unlessRefused(kind.Name, kind.Search(ctx, s))
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return err
		}
	}
	if s.unlisted > 0 {
		s.notSearched = append(s.notSearched, fmt.Sprintf("%d more, for such reasons.", s.unlisted))
	}
	if len(s.named) == 0 {
		s.notSearched = append(s.notSearched, "Never searched: the trash, comments, users, the theme's code, and fields and settings that the gateway does not know.")
	}
	return nil
}

// readKinds reads the argument kinds, in the singular or the plural.
func (s *Search) readKinds(ctx context.Context) error {
	for _, name := range s.args.Strings("kinds") {
		if name = strings.ToLower(strings.TrimSpace(name)); name == "" {
			continue
		}
		if at := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Name == name || kind.Name == name+"s" && name != tools.TypePost.Name }); at >= 0 {
			s.named = append(s.named, kinds[at].Name)
			continue
		}
		postType, err := tools.PostTypeNamed(ctx, s.Call, name)
		if fault.Is(err, fault.BadArguments) {
			names := make([]string, len(kinds))
			for i, kind := range kinds {
				names[i] = kind.Name
			}
			return fault.BadArgument("kinds", "%.80q is none of %s, and no post type from site_info.", name, strings.Join(names, ", "))
		}
		if err != nil {
			return err
		}
		s.named = append(s.named, postType.Name)
	}
	return nil
}

// Skip notes what was not searched, and why.
func (s *Search) Skip(what, why string) {
	const most = 40
	if len(s.notSearched) >= most {
		s.unlisted++
		return
	}
	s.notSearched = append(s.notSearched, what+": "+why+".")
}

// unlessRefused turns WordPress's refusal into a note. A site that fails is an error, since a search of half of it would mislead.
func (s *Search) unlessRefused(what string, err error) error {
	refusal, ok := errors.AsType[*wordpress.Error](err)
	if !ok || refusal.Status/100 != 4 || refusal.Status == http.StatusTooManyRequests {
		return err
	}
	s.Skip(what, "WordPress does not let this user edit them ("+refusal.Code+")")
	return nil
}

// Titled reports whether a thing that was found earlier has this title.
func (s *Search) Titled(target, title string) bool {
	found, ok := s.titles[target]
	return ok && found == wordpress.PlainText(title)
}

// Add searches one thing.
func (s *Search) Add(ctx context.Context, thing Thing) error {
	found, err := s.match(ctx, thing)
	if found == nil {
		return err
	}
	return s.record(found)
}

// match gives nil for a thing that does not hold the text, or that the caller may not see.
func (s *Search) match(ctx context.Context, thing Thing) (*hit, error) {
	if thing.Private && !s.Call.Holds(policy.PII) {
		return nil, nil
	}
	found := &hit{Thing: thing}
	for _, text := range thing.Texts {
		const copies = 4 // decoded, as it is read, edited and quoted
		if err := cmp.Or(ctx.Err(), memory.Need(ctx, memory.Work, copies*len(text.Value))); err != nil {
			return nil, err
		}
		result, err := s.matcher.Run(text.Value, text.Format)
		if err != nil {
			found.failures = append(found.failures, fmt.Sprintf("in the %s, %v", text.Name, err))
		}
		if found.inMarkup += result.InMarkup; result.Count > 0 {
			found.matches = append(found.matches, fieldMatch{result, text.Name, result.Text != text.Value})
		}
	}
	if len(found.matches)+found.inMarkup+len(found.failures) == 0 {
		return nil, nil
	}
	return found, nil
}

func (s *Search) record(found *hit) error {
	if found.Private {
		s.Call.Need(policy.PII, "The text occurs in something that is private.")
	}
	s.titles[found.Target] = wordpress.PlainText(found.Title)
	if s.leaves != nil && s.leaves(&found.Thing) {
		return nil
	}
	s.inMarkup, s.caution = s.inMarkup+found.inMarkup, cmp.Or(s.caution, found.Caution)
	for _, failure := range found.failures {
		s.Skip(found.Target, failure)
	}
	return s.take(found)
}

func (s *Search) markupNote() string {
	if s.inMarkup == 0 {
		return ""
	}
	return fmt.Sprintf("Matches in addresses, alt text and other attributes are left out (%d). Pass in_markup: true for them.", s.inMarkup)
}
