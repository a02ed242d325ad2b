// Package cli adds `caddy wpmcp` and the routes of Caddy's admin API that its commands call. An operation declares
// both at once. Import the package for that effect.
package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "wpmcp",
		Short: "Manages the WordPress MCP gateway",
		Long:  "Manages the WordPress MCP gateway of a running Caddy, through its admin endpoint.",
		CobraFunc: func(root *cobra.Command) {
			root.PersistentFlags().String("address", "", "Caddy's admin endpoint, also taken from $CADDY_ADMIN (default "+caddy.DefaultAdminListen+")")
			root.PersistentFlags().Bool("json", false, "print JSON")
			needSubcommand(root)
			for _, add := range commands {
				add(root)
			}
		},
	})
}

var commands []func(root *cobra.Command)

func needSubcommand(group *cobra.Command) {
	group.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, cmd := range group.Commands() {
			names = append(names, cmd.Name())
		}
		choices := strings.Join(names, ", ")
		if group.Name() == "token" {
			choices += "; `caddy wpmcp connection` lists and revokes tokens"
		}
		return fmt.Errorf("`%s` has no command %q: choose one of %s", group.CommandPath(), args[0], choices)
	}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// withUsage rewords a check of the arguments. Cobra calls a stray word an unknown command, and does not say what is missing.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case check(cmd, args) == nil:
			return nil
		case len(args) == 0:
			return fmt.Errorf("write it as: %s", cmd.UseLine())
		}
		return fmt.Errorf("%q is a word too many for `%s`: put quotes around a value with spaces, commas in a list, and --site before a site",
			args[len(args)-1], cmd.UseLine())
	}
}

// addCommand adds `caddy wpmcp <name>`. A name of two words, such as "token create", puts the command in a group.
func addCommand(name string, build func() *cobra.Command) bool {
	commands = append(commands, func(parent *cobra.Command) {
		if word, rest, grouped := strings.Cut(name, " "); grouped {
			at := slices.IndexFunc(parent.Commands(), func(c *cobra.Command) bool { return c.Name() == word })
			if at >= 0 {
				parent = parent.Commands()[at]
				parent.Short += ", " + rest
			} else {
				group := &cobra.Command{Use: word, Short: "Subcommands: " + rest}
				needSubcommand(group)
				parent.AddCommand(group)
				parent = group
			}
		}
		cmd := build()
		cmd.Use = strings.TrimSpace(name[strings.LastIndex(name, " ")+1:] + " " + cmd.Use)
		cmd.Args = withUsage(cmd.Args)
		parent.AddCommand(cmd)
	})
	return true
}

func addSiteFlag(cmd *cobra.Command) {
	cmd.Flags().String("site", "", "the site's public URL; may be left out when there is one site")
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

// textFlag is empty for a flag that the command does not have.
func textFlag(cmd *cobra.Command, name string) string {
	text, _ := cmd.Flags().GetString(name)
	return text
}
