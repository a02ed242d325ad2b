package rig

import (
	"reflect"
	"strings"
)

// Equal requires that two values are deeply equal.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Contains requires that the text holds each of the words.
func Contains(t T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from: %.4000s", word, text)
		}
	}
}

// Lacks requires that the text holds none of the words.
func Lacks(t T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if at := strings.Index(text, word); at >= 0 {
			t.Fatalf("%q should not be in: …%.1000s", word, text[max(0, at-300):])
		}
	}
}
