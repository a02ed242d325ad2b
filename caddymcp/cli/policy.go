package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/simulate"
)

var _ = addCommand("policy test", func() *cobra.Command {
	cmd := &cobra.Command{
		Use: "CASES", Args: cobra.ExactArgs(1),
		Short: "Tries a file of made-up calls on a configuration",
		Long: "Plans and authorizes each call in the file CASES as the configuration would, and prints each one that does not end as the file expects. " +
			"The exit status is then 1. It needs no running Caddy, store or WordPress, and none of the configuration's secrets.\n\n" +
			"CASES is YAML or JSON, or - for standard input:\n\n" +
			"  cases:\n" +
			"    - name: An editor's agent cannot publish from home\n" +
			"      roles: editor\n" +
			"      ip: 198.51.100.9\n" +
			"      tool: update_post\n" +
			"      args: {id: 7, status: publish}\n" +
			"      target: {status: draft}\n" +
			"      expect: refused\n" +
			"      reason: untrusted_address",
		RunE: func(cmd *cobra.Command, args []string) error { return testPolicy(cmd, args[0]) },
	}
	cmd.Flags().String("config", "Caddyfile", "the configuration file")
	cmd.Flags().String("adapter", "", "the name of the config adapter, as for \"caddy run\"")
	return cmd
})

func testPolicy(cmd *cobra.Command, path string) error {
	cases, err := readCases(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	report, err := caddymcp.Simulate(cmd.Context(), config, cases)
	if errors.Is(err, caddymcp.ErrConfiguration) {
		return fmt.Errorf("%s: %w", textFlag(cmd, "config"), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	err = printResult(cmd, report, func(w io.Writer, report simulate.Report) {
		for _, d := range report.Differences {
			fmt.Fprintf(w, "%s:%d: %s\n  expected %s\n  got      %s\n", path, d.Line, printable(d.Name), d.Expected, d.Got)
			for _, why := range d.Why {
				fmt.Fprintln(w, "  "+printable(why))
			}
		}
		fmt.Fprintf(w, "%d of %d cases end as expected.\n", report.Cases-len(report.Differences), report.Cases)
	})
	if err == nil && len(report.Differences) > 0 {
		err = errors.New("the policy differs from the cases")
	}
	return err
}

func readCases(path string) (_ *simulate.File, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err) // The caller names the file.
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, simulate.MaxFile+1))
	if err != nil {
		return nil, err
	}
	return simulate.Read(text)
}
