package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// conformanceGaps gives, for each reason, the scenarios or single checks that must fail, as patterns.
var conformanceGaps = map[string][]string{
	"the gateway offers no resources, completion or logging, and does not advertise them": {
		"resources-*", "sep-2549-resources-list-caching-hints", "sep-2549-resources-templates-list-caching-hints", "completion-complete", "logging-set-level",
	},
	"a prompt is one of the operator's text files, with no arguments or attachments": {
		"prompts-get-with-*", "prompts-get-embedded-resource",
	},
	"only a tool's result is relayed, and never what its server says or asks on the way": {
		"tools-call-with-logging", "tools-call-with-progress", "tools-call-sampling", "tools-call-elicitation", "elicitation-*", "input-required-result-*",
		"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400",
	},
	"schemas are rebuilt without the keywords that some clients refuse": {"json-schema-2020-12"},
	"no tool declares x-mcp-header: policy goes by the body alone":      {"http-custom-header-server-validation"},
}

// conformanceCore must have checks that succeed, since a scenario that skips them all has no failure either.
var conformanceCore = map[string]string{
	rig.Legacy: "server-initialize ping " + conformanceBothEras,
	rig.Modern: "http-header-validation server-stateless server-sse-multiple-streams caching " + conformanceBothEras,
}

const conformanceBothEras = "tools-list dns-rebinding-protection prompts-list prompts-get-simple tools-call-simple-text tools-call-image " +
	"tools-call-audio tools-call-embedded-resource tools-call-mixed-content tools-call-error"

func TestConformance(t *testing.T) {
	t.Parallel()
	endpoint := conformanceEndpoint(t)
	failed := map[string]bool{}
	for version, scenarios := range map[string]int{rig.Legacy: 33, rig.Modern: 40} {
		dir := t.TempDir()
		out := rig.NodeJS(t, "conformance", "server", "--url", endpoint, "--suite", "all", "--spec-version", version, "--timeout", "120000", "-o", dir)
		reports, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
		if len(reports) != scenarios {
			t.Fatalf("the suite reported on %d scenarios of %s, not %d:\n%s", len(reports), version, scenarios, out)
		}
		succeeded := map[string]bool{}
		for _, report := range reports {
			scenario, checks := conformanceReport(t, report)
			for _, check := range checks {
				succeeded[scenario] = succeeded[scenario] || check.Str("status") == "SUCCESS"
				if check.Str("status") != "FAILURE" {
					continue
				}
				gap := conformanceGap(scenario, check.Str("id"))
				if gap == "" {
					t.Errorf("%s, %s: %s", version, scenario, check)
				}
				failed[gap] = true
			}
		}
		for scenario := range strings.FieldsSeq(conformanceCore[version]) {
			rig.Equal(t, "whether "+scenario+" ran for "+version, succeeded[scenario], true)
		}
	}
	for _, patterns := range conformanceGaps {
		for _, pattern := range patterns {
			if !failed[pattern] {
				t.Errorf("%s no longer fails: take it out of conformanceGaps", pattern)
			}
		}
	}
}

// conformanceEndpoint offers the suite's fixture tools from the Go SDK's own server, as a plugin's would be.
func conformanceEndpoint(t *testing.T) string {
	t.Helper()
	dir, fixtures := t.TempDir(), fmt.Sprint("127.0.0.1:", rig.FreePort(t))
	rig.Run(t, exec.Command("go", "build", "-o", dir, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")).OK()
	rig.Background(t, exec.Command(filepath.Join(dir, "everything-server"), "-http", fixtures), fixtures)

	site := rig.NewSite(t)
	hop := site.Serve(rig.Config{Plain: true})
	// The block takes any host, so that it is the gateway which meets a forged one.
	gateway := site.Serve(rig.Config{File: fmt.Sprintf(`http://:%d {
		wordpress_mcp {
			rate_limit off
			allow write
			trusted_ips any
			prompt test_simple_prompt %s
			server /fixtures {
				write test_* json_schema_*
			}
		}
		handle /fixtures {
			reverse_proxy %s
		}
		%s
	}`, site.Port, filepath.Join(rig.Checkout(t), "SECURITY.md"), fixtures, site.Block())})
	agent := gateway.As(site.Editor, "read", "write")
	rig.Contains(t, strings.Join(agent.Tools(), " "), "test_simple_text")

	// The suite cannot send a credential, so a hop in front adds one.
	hop.Reload(rig.Config{File: fmt.Sprintf("http://:%d {\nreverse_proxy %s {\nheader_up Authorization %q\n}\n}", site.Port, gateway.Address(), agent.Authorization())})
	return agent.URL
}

var conformanceFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

func conformanceReport(t *testing.T, report string) (scenario string, checks []rig.JSON) {
	t.Helper()
	text, err := os.ReadFile(report)
	if err != nil {
		t.Fatal(err)
	}
	scenario = conformanceFolder.FindStringSubmatch(filepath.Base(filepath.Dir(report)))[1]
	return scenario, rig.ParseJSON(t, string(text)).List("")
}

// conformanceGap returns the pattern that excuses a failure, or "".
func conformanceGap(names ...string) string {
	for _, patterns := range conformanceGaps {
		for _, pattern := range patterns {
			if slices.ContainsFunc(names, func(name string) bool { matches, _ := filepath.Match(pattern, name); return matches }) {
				return pattern
			}
		}
	}
	return ""
}
