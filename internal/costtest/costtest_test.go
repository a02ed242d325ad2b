package costtest

import (
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for shape, want := range map[string]string{"ab": "abababab", "{«k№,»}": "{k0,k1,k2,}", "«(»x«)»": "((((x))))", "": "", "a«»": "a"} {
		if got := expand(shape, 8); got != want {
			t.Errorf("%q gives %q, want %q", shape, got, want)
		}
	}
}

var sink int

func TestCheckTellsLinearFromNot(t *testing.T) {
	if err := check("a ", 100, func(input string) { sink = len(strings.Fields(input)) }); err != nil {
		t.Error(err)
	}
	if err := check("a", 100, func(input string) { sink = len(strings.Repeat(input, 200)) }); err == nil {
		t.Error("200 bytes for each byte passed")
	}
	quadratic := func(input string) {
		for at := 0; at < len(input); at += 4 {
			sink += strings.Count(input[at:], "b")
		}
	}
	if err := check("a", 100, quadratic); err == nil {
		t.Error("quadratic time passed")
	}
}
