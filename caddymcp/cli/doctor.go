package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/doctor"
)

var _ = registerDoctor()

func registerDoctor() bool {
	var strict bool
	operation[doctor.Credential, doctor.Report]{
		name: "doctor", short: "Checks each layer between a client and WordPress",
		long: "Makes the calls that a client makes, and gives a verdict and a fix for each layer. It exits non-zero on a fault.\n\n" +
			"To check signing in too, put a token in " + admin.TokenVariable + ", or give --user and one of that user's application passwords on standard input.",
		flags: func(flags *pflag.FlagSet, credential *doctor.Credential) {
			flags.StringVar(&credential.User, "user", "", "sign in as this WordPress user, with an application password from standard input")
			flags.BoolVar(&strict, "strict", false, "exit non-zero on a warning too")
		},
		prepare: func(_ *cobra.Command, credential *doctor.Credential, _ []string) (err error) {
			if credential.User = strings.TrimSpace(credential.User); credential.User != "" {
				credential.Password, err = readPassword(credential.User)
			} else {
				credential.Token = strings.TrimSpace(os.Getenv(admin.TokenVariable))
			}
			return err
		},
		print: printReport,
		failure: func(report doctor.Report) error {
			layers := report.Layers(doctor.Fault)
			if strict {
				layers = append(layers, report.Layers(doctor.Warning)...)
			}
			if len(layers) > 0 {
				return errors.New("these layers need mending: " + strings.Join(layers, ", "))
			}
			return nil
		},
	}.register()
	// Other operations end when their site cannot be found. This one has to say why.
	apiRoutes["doctor"] = serveDoctor
	return true
}

func printReport(w io.Writer, report doctor.Report) {
	fmt.Fprintf(w, "%s\n\n", printable(report.Endpoint))
	for _, check := range report.Checks {
		verdict := string(check.Verdict)
		if check.Verdict == doctor.Fault || check.Verdict == doctor.Warning {
			verdict = strings.ToUpper(verdict)
		}
		printRow(w, verdict, check.Layer, check.Message)
		if check.Fix != "" {
			printRow(w, " ", " ", "Fix: "+check.Fix)
		}
	}
}

func serveDoctor(app *caddymcp.App, w http.ResponseWriter, r *http.Request) error {
	credential, err := readRequest[doctor.Credential](r)
	if err != nil {
		return err
	}
	patient, err := app.DoctorTarget(r.Context(), strings.TrimSpace(r.URL.Query().Get("site")))
	if err != nil {
		return err
	}
	patient.Credential = credential
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
		listener, _ := caddy.ParseNetworkAddress(server.Addr) // Caddy listens there.
		path, _, _ := strings.Cut(listener.JoinHostPort(0), "|")
		patient.Admin = doctor.Listener{Network: listener.Network, Address: path}
	}
	return writeAnswer(w, doctor.Examine(r.Context(), patient))
}
