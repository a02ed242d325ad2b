package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/doctor"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

var _ = registerDoctor()

func registerDoctor() bool {
	var strict bool
	return operation[doctor.Credential, doctor.Report]{
		name: "doctor", short: "Checks each layer between a client and WordPress",
		long: "Makes the calls that a client makes, walks the sign-in up to WordPress's login form, and gives a verdict and a fix for each layer. It exits non-zero on a fault.\n\n" +
			"To check signing in too, put a token in " + admin.TokenVariable + ", or give --user and one of that user's application passwords on standard input.",
		flags: func(flags *pflag.FlagSet, credential *doctor.Credential) {
			flags.StringVar(&credential.User, "user", "", "sign in as this WordPress user, with an application password from standard input")
			flags.BoolVar(&strict, "strict", false, "exit non-zero on a warning too")
		},
		prepare: func(cmd *cobra.Command, credential *doctor.Credential, _ []string) (err error) {
			if credential.User = strings.TrimSpace(credential.User); wantsAllSites(cmd) {
				return noCredential(*credential)
			} else if credential.User != "" {
				credential.Password, err = readPassword(credential.User)
			} else {
				credential.Token = strings.TrimSpace(os.Getenv(admin.TokenVariable))
			}
			return err
		},
		run: examine, print: printReport,
		allSites: &allSites[doctor.Credential, doctor.Report]{
			check: noCredential, print: printFindings,
			takes: func(ctx context.Context, app *caddymcp.App, site string) bool {
				return app.Standing(ctx, site) == admin.Served
			},
			withWordPress: func(ctx context.Context, app *caddymcp.App, site string, none doctor.Credential, _ doctor.Report) (doctor.Report, error) {
				return examine(ctx, app, site, none)
			},
		},
		failure: func(report doctor.Report) error {
			layers := report.Layers(doctor.Fault)
			if strict {
				layers = append(layers, report.Layers(doctor.Warning)...)
			}
			if len(layers) > 0 {
				return errors.New("the doctor found a problem with " + strings.Join(layers, ", "))
			}
			return nil
		},
	}.register()
}

func printReport(w io.Writer, report doctor.Report) {
	fmt.Fprintf(w, "%s\n\n", printable(report.Endpoint))
	var lastFix string
	for _, check := range report.Checks {
		verdict := string(check.Verdict)
		if check.Verdict == doctor.Fault || check.Verdict == doctor.Warning {
			verdict = strings.ToUpper(verdict)
		}
		printRow(w, verdict, check.Layer, check.Message)
		if check.Fix != "" && check.Fix != lastFix {
			printRow(w, " ", " ", "Fix: "+check.Fix)
		}
		lastFix = check.Fix
	}
}

// printFindings prints what needs mending, of one site among many.
func printFindings(w io.Writer, site string, report doctor.Report) {
	report.Checks = slices.DeleteFunc(report.Checks, func(check doctor.Check) bool { return check.Verdict != doctor.Fault && check.Verdict != doctor.Warning })
	if len(report.Checks) == 0 {
		fmt.Fprintf(w, "%s: ok\n", printable(site))
		return
	}
	printReport(w, report)
	fmt.Fprintln(w)
}

func noCredential(credential doctor.Credential) error {
	if credential != (doctor.Credential{}) {
		return fault.BadRequest.Errorf("--all-sites takes no credential, since it would go to every customer's WordPress: check signing in with --site")
	}
	return nil
}

// examine goes on when the site cannot be confirmed, to say why.
func examine(ctx context.Context, app *caddymcp.App, site string, credential doctor.Credential) (doctor.Report, error) {
	target, err := app.DoctorTarget(ctx, strings.TrimSpace(site))
	if err != nil {
		return doctor.Report{}, err
	}
	target.Credential = credential
	if server, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok {
		listener, _ := caddy.ParseNetworkAddress(server.Addr) // Caddy listens there.
		path, _, _ := strings.Cut(listener.JoinHostPort(0), "|")
		target.Admin = doctor.Listener{Network: listener.Network, Address: path}
	}
	return doctor.Examine(ctx, target), nil
}
