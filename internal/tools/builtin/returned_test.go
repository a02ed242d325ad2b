package builtin

import (
	"testing"
)

func TestEveryListNamesTheKindOfItsItems(t *testing.T) {
	for _, tool := range Catalogue().All() {
		if _, paged := tool.Input.Property("per_page"); paged && tool.Lists == "" {
			t.Errorf("%s has no Lists, so its records would not say what it returned", tool.Name)
		}
	}
}
