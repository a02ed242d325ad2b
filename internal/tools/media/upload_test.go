package media

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

func TestUploadsThatMayRun(t *testing.T) {
	for want, names := range map[bool][]string{
		false: {"photo.JPG", "report.v2.pdf", `C:\Users\me\Küche 1.png`, "noextension", "a.tar.gz", `a.html";x=".png`},
		true:  {"a.html", "a.SVG", "a.html.txt", "a.php.jpg", "a.js", "a.css", "a.ht?ml", "a.html. ", "a.unknown"},
	} {
		for _, name := range names {
			file := upload{name: cleanFilename(name), data: []byte("text")}
			if file.mayRun() != want || strings.ContainsAny(file.name, `";\ `) {
				t.Errorf("%q became %q, may run: %v", name, file.name, file.mayRun())
			}
		}
	}
	if file := (upload{name: "a.key", data: []byte("\ufeff\n <html>")}); !file.mayRun() {
		t.Error("markup under an inert extension was taken for inert")
	}
}

func TestUploadDataAsClientsSendIt(t *testing.T) {
	for _, text := range []string{"+/+/YQ==", "-_-_YQ", " +/+/\r\nYQ==\n", "+/+/ YQ==", "\ufeff+/+/YQ==", "data:image/png;base64,+/+/YQ=="} {
		file, err := uploadFromArgs(schema.Args{"data": schema.Quote(text)})
		if err != nil || string(file.data) != "\xfb\xff\xbfa" {
			t.Errorf("%q: %+v, %v", text, file, err)
		}
	}
	for _, text := range []string{"", "==", "/home/me/photo.png"} {
		if _, err := uploadFromArgs(schema.Args{"data": schema.Quote(text)}); err == nil || !strings.HasPrefix(err.Error(), "data: ") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
