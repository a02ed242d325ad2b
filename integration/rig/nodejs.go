package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// leastNode is the oldest Node.js on which the conformance suite and the Inspector run.
const leastNode = 22

// nodeBin returns the folder of a Node.js that is new enough: the one on PATH, or else conda-forge's, in the cache.
func nodeBin(t T) string {
	t.Helper()
	if program, err := exec.LookPath("node"); err == nil {
		var major int
		if _, err := fmt.Sscanf(Run(t, exec.Command(program, "--version")).Stdout, "v%d", &major); err == nil && major >= leastNode {
			return filepath.Dir(program)
		}
	}
	return filepath.Join(Cached(t, "nodejs", func(dir string) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			t.Fatalf("the TypeScript clients need Node.js %d or newer: install it, or install micromamba, with which the tests fetch their own", leastNode)
		}
		announce("Installing Node.js from conda-forge", dir)
		Run(t, exec.Command("micromamba", "create", "-q", "-y", "-p", filepath.Join(dir, "env"), "-c", "conda-forge", fmt.Sprint("nodejs>=", leastNode))).OK()
	}), "env", "bin")
}

// NodeCommand prepares a script in integration/clients, such as "call.mjs", or a program of the
// packages that are pinned there, such as "conformance". It trusts the rig's certificates.
func NodeCommand(t T, program string, args ...string) *exec.Cmd {
	t.Helper()
	source, bin, home := filepath.Join(Checkout(t), "integration", "clients"), nodeBin(t), TempDir(t, "nodejs")
	env := append(os.Environ(), "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))

	pinned := sha256.Sum256([]byte(readFile(filepath.Join(source, "package-lock.json"))))
	packages := Cached(t, fmt.Sprintf("clients-%x", pinned[:4]), func(dir string) {
		announce("Installing the TypeScript clients with npm", dir)
		for _, name := range []string{"package.json", "package-lock.json"} {
			writeFile(t, filepath.Join(dir, name), readFile(filepath.Join(source, name)))
		}
		install := exec.Command("env", "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir, install.Env = dir, env
		Run(t, install).OK()
	})

	script := filepath.Join(packages, "node_modules", ".bin", program)
	if strings.HasSuffix(program, ".mjs") {
		// A module finds its imports beside itself.
		script = filepath.Join(home, program)
		check(t, os.CopyFS(home, os.DirFS(source)))
		check(t, os.Symlink(filepath.Join(packages, "node_modules"), filepath.Join(home, "node_modules")))
	}
	cmd := exec.Command(filepath.Join(bin, "node"), append([]string{script}, args...)...)
	cmd.Dir = home
	cmd.Env = append(env, "HOME="+home, "NODE_EXTRA_CA_CERTS="+CAFile(t), "NO_COLOR=1") //nolint:gocritic // env has no other use left.
	return cmd
}

// NodeJS runs a [NodeCommand] to its end.
func NodeJS(t T, program string, args ...string) Output {
	t.Helper()
	return Run(t, NodeCommand(t, program, args...))
}
