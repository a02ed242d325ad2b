package builtin

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

//go:generate go test -run TestReferenceIsCurrent -write-reference

var writeReference = flag.Bool("write-reference", false, "write the generated part of docs/reference/tools.md")

const (
	referencePath = "../../../docs/reference/tools.md"
	referenceMark = "<!-- The rest is generated from the declarations: go generate ./internal/tools/builtin -->\n"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), referenceMark)
	want := introduction + referenceMark + reference(Catalogue().All())
	if *writeReference {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/reference/tools.md is out of date: run go generate ./internal/tools/builtin")
	}
}

func reference(all []*tools.Tool) string {
	var page strings.Builder
	page.WriteString("\n## Catalogue\n\n| Tool | Base tiers | The WordPress user needs one of |\n|---|---|---|\n")
	for _, tool := range all {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s | %s |\n", tool.Name, referenceCodes(tool.Tier.Names()), referenceCodes(tool.Capabilities))
	}
	for _, tool := range all {
		fmt.Fprintf(&page, "\n### %s\n\n%s\n", tool.Name, referenceText(tool.Description))
		heading := "\n| Argument | Type | Meaning |\n|---|---|---|\n"
		for _, arg := range tool.Input.Properties {
			if arg.Name != tools.IdempotencyArg.Name {
				page.WriteString(heading + referenceRow(arg))
				heading = ""
			}
		}
	}
	return page.String()
}

func referenceRow(arg schema.Property) string {
	kind, values, meaning := string(arg.Schema.Type), arg.Schema.Enum, referenceText(arg.Schema.Description)
	if items := arg.Schema.Items; items != nil {
		kind, values = "list of "+string(items.Type), items.Enum
	}
	if arg.Required {
		kind += ", required"
	}
	if len(values) > 0 {
		meaning += " Values: " + referenceCodes(values) + "."
	}
	if arg.Schema.Default != nil {
		meaning += " Default: `" + strings.Trim(string(arg.Schema.Default), `"`) + "`."
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", arg.Name, kind, meaning)
}

func referenceCodes(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func referenceText(text string) string {
	return strings.NewReplacer("<", "&lt;", "|", `\|`).Replace(text)
}
