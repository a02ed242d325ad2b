package guard

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"
)

// Access is what a tool does with a path.
type Access string

// Each access refuses all that the next one does.
const (
	Write  Access = "write"  // also delete, move and copy to
	Search Access = "search" // reads every file under a folder
	Read   Access = "read"   // one file, or the names in a folder
)

// Path keeps a path inside the folder that the plugin resolves it from. It sees
// only the text, so it cannot know where a symbolic link leads.
type Path struct {
	Access Access   // any other value is Write
	Under  []string // if there are any, the path must be in one of these folders
	PHP    []string // the folders in which PHP may be written
}

const maxPath = 4096

var (
	// Plugins decode %2e, and Windows knows wp-config.php as WP-CON~1.PHP.
	otherSpelling = regexp.MustCompile(`%[0-9a-f]{2}|~\d`)
	windowsDevice = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$)`)
	// Apache runs a.php.jpg, and PHP-FPM can run a.php/b.
	runsAsPHP = regexp.MustCompile(`\.(php\d*|phps|pht|phtml?|phar|inc)([./]|$)`)
	// Each of these can make the server or WP-CLI run any file.
	serverFiles = set(`.htaccess .user.ini php.ini web.config caddyfile wp-cli.yml wp-cli.local.yml .wp-cli .git`)
)

// Check implements [Guard]. To a plugin, an absent path is its top folder.
func (g Path) Check(values []jsontext.Value, _ bool) error {
	for _, value := range values {
		if value == nil && g.Access == Write && slices.ContainsFunc(values, func(other jsontext.Value) bool { return other != nil }) {
			continue // such as the destination of a tool that can also delete
		}
		paths, err := texts(value)
		if err != nil {
			return err
		}
		if len(paths) == 0 {
			paths = []string{""}
		}
		for _, p := range paths {
			if err := g.check(p); err != nil {
				return fmt.Errorf("the path %.200q %w", p, err)
			}
		}
	}
	return nil
}

// Validate reports an unknown access, or a folder that no path could be in.
func (g Path) Validate() error {
	if g.Access != Read && g.Access != Search && g.Access != Write {
		return fmt.Errorf("access is %q: write read, search or write", g.Access)
	}
	for _, folder := range slices.Concat(g.Under, g.PHP) {
		if err := checkSpelling(fold(folder)); err != nil {
			return fmt.Errorf("the folder %q %w", folder, err)
		}
	}
	return nil
}

func (g Path) check(given string) error {
	if len(given) > maxPath {
		return fmt.Errorf("is longer than %d bytes", maxPath)
	}
	folded := fold(given)
	if err := checkSpelling(folded); err != nil {
		return err
	}
	folded = path.Clean(folded)
	names := strings.Split(folded, "/")
	switch {
	case slices.ContainsFunc(names, holdsSecrets):
		return errors.New("names a file of secrets, which can be neither read, searched nor written")
	case len(g.Under) > 0 && !inAny(given, g.Under):
		return fmt.Errorf("is outside %s", strings.Join(g.Under, " and "))
	case g.Access == Read:
		return nil
	case folded == ".":
		return errors.New("is the top folder, which holds wp-config.php; name a folder or file in it")
	case g.Access == Search:
		return nil
	case slices.ContainsFunc(names, func(name string) bool { return serverFiles[name] }):
		return errors.New("configures the server or WP-CLI, and cannot be written")
	case !runsAsPHP.MatchString(folded) || inAny(given, g.PHP):
		return nil
	case len(g.PHP) == 0:
		return errors.New("is PHP, and the operator has named no folder in which PHP can be written")
	}
	return fmt.Errorf("is PHP, which can be written only under %s", strings.Join(g.PHP, " and "))
}

// fold gives one spelling to names that some file system takes to be the same.
func fold(p string) string { return strings.ToLower(strings.ToUpper(norm.NFKC.String(p))) }

func checkSpelling(p string) error {
	switch {
	case strings.ContainsFunc(p, func(c rune) bool { return !unicode.IsPrint(c) || c == unicode.ReplacementChar }):
		return errors.New("has a control or invisible character")
	case strings.HasPrefix(p, "/") || strings.HasPrefix(p, "~"):
		return errors.New("is absolute; give it from the site's folder, as in wp-content/themes")
	case strings.Contains(p, ".."): // anywhere, since plugins strip it and so join what is around it
		return errors.New(`has "..", which could lead out of the site's folder`)
	case strings.Contains(p, `\`):
		return errors.New("has a backslash; separate folders with /")
	case strings.Contains(p, ":"):
		return errors.New("has a colon, which names a drive, a stream or a URL")
	case strings.ContainsAny(p, `*?<>"|[]{}`):
		return errors.New("has a wildcard; name one file or folder")
	case otherSpelling.MatchString(p):
		return errors.New("has a percent escape or a Windows short name; spell the name out")
	}
	for name := range strings.SplitSeq(p, "/") {
		if name != "." && strings.HasSuffix(name, ".") || strings.TrimSpace(name) != name {
			return errors.New("has a name that ends in a dot, or starts or ends with a space, which Windows and plugins drop")
		}
		if windowsDevice.MatchString(name) {
			return errors.New("names a Windows device")
		}
	}
	return nil
}

// holdsSecrets also covers the copies that people and editors leave, such as .wp-config.php.swp.
func holdsSecrets(name string) bool {
	return strings.Contains(name, "wp-config") || name == ".htpasswd" || name == ".env" || strings.HasPrefix(name, ".env.")
}

// inAny compares exactly: on Linux, another letter case is another folder.
func inAny(p string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		folder = path.Clean(folder)
		return folder == "." || strings.HasPrefix(path.Clean(p)+"/", folder+"/")
	})
}
