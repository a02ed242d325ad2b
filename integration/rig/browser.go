package rig

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// chromium starts the one browser that all tests share.
var chromium = sync.OnceValues(func() (context.Context, error) {
	program, err := findProgram("chromium", "chromium-browser", "google-chrome")
	if err != nil {
		return nil, err
	}
	dir, err := runDir()
	if err != nil {
		return nil, err
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserDataDir(filepath.Join(dir, "chromium")), chromedp.StartTimeout(patience),
		chromedp.DisableGPU, chromedp.IgnoreCertErrors, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// Made-up names lead to loopback, and the rest, such as Gravatar's, lead nowhere.
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP *.localhost 127.0.0.1, MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.*"),
	)...)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	atShutdown(func() {
		closeBrowser()
		stop()
	})
	return ctx, chromedp.Do(ctx)
})

// Browser is a tab of headless Chromium with cookies of its own. Selectors are CSS.
type Browser struct {
	// Context serves for calls of chromedp that have no method here.
	Context context.Context //nolint:containedctx // It is how chromedp names a tab.
	t       T
}

// NewBrowser opens a tab that lasts until the test ends.
func NewBrowser(t T) *Browser {
	t.Helper()
	parent, err := chromium()
	check(t, err)
	ctx, closeTab := chromedp.NewContext(parent, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	check(t, chromedp.Do(ctx))
	return &Browser{Context: ctx, t: t}
}

// Ask runs an action that gives a value, such as chromedp.Evaluate[int]("1 + 1").
func Ask[V any](b *Browser, action chromedp.Action[V]) V {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		ctx, cancel := context.WithTimeout(b.Context, patience/10)
		defer cancel()
		page, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
		b.t.Fatalf("in the browser: %v, at %.2000s", err, page)
	}
	return value
}

// Do runs actions in turn.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	Ask(b, chromedp.Steps(steps...))
}

// Open loads a page, and returns its status.
func (b *Browser) Open(url string) int {
	b.t.Helper()
	return int(Ask(b, chromedp.NavigateResponse(url)).Status)
}

// Fill sets a field's value.
func (b *Browser) Fill(selector, value string) {
	b.t.Helper()
	b.Do(chromedp.SetValue(chromedp.CSS(selector), value))
}

// Click clicks something that stays on the page.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Follow clicks a link or a button, waits for the page that it leads to, and returns its status.
func (b *Browser) Follow(selector string) int {
	b.t.Helper()
	return int(Ask(b, func(ctx context.Context, _ *chromedp.Target) (*network.Response, error) {
		return chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	}).Status)
}

// Text waits for an element, and returns the text that it shows.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Ask(b, func(ctx context.Context, _ *chromedp.Target) (string, error) {
		for {
			// A page that arrives between finding the element and reading it takes the element away.
			text, err := chromedp.Run(ctx, chromedp.Text(chromedp.CSS(selector)))
			if err == nil || !strings.Contains(err.Error(), "(-32000)") {
				return text, err
			}
		}
	})
}

// URL is the address of the page.
func (b *Browser) URL() string {
	b.t.Helper()
	return Ask(b, chromedp.Location())
}

// LogIn submits WordPress's login form, which must be the page that is open.
func (b *Browser) LogIn(user User) {
	b.t.Helper()
	// Soon after it loads, the form empties or selects a field of its own accord, so all happens in one step.
	submit := "loginform.log.value = " + Encode(b.t, user.Login) + "; loginform.pwd.value = " + Encode(b.t, user.Password) + "; loginform.submit()"
	b.Do(chromedp.WaitReady(chromedp.CSS("#wp-submit")))
	Ask(b, func(ctx context.Context, _ *chromedp.Target) (*network.Response, error) {
		return chromedp.RunResponse(ctx, chromedp.Evaluate[chromedp.Void](submit))
	})
}

// Emulate sets the size of the window, and light or dark mode.
func (b *Browser) Emulate(width, height int64, scheme string) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	}))
}

// Screenshot saves the whole page as name.png in the folder that WPMCP_SCREENSHOTS names, if it names one.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("WPMCP_SCREENSHOTS"); dir != "" {
		writeFile(b.t, filepath.Join(dir, name+".png"), string(Ask(b, chromedp.FullScreenshot(100))))
	}
}
