package costtest

import (
	"strings"
	"testing"
	"time"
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
	var now time.Duration
	clock := func() time.Duration { return now }
	linear := func(input string) {
		sink = len(strings.Fields(input))
		now += time.Duration(len(input)) * time.Microsecond
	}
	if err := check("a ", 100, linear, clock); err != nil {
		t.Error(err)
	}
	if err := check("a", 100, func(input string) { sink = len(strings.Repeat(input, 200)) }, clock); err == nil {
		t.Error("200 bytes for each byte passed")
	}
	if err := check("a", 100, func(input string) { now += time.Duration(len(input) * len(input) / 1000) }, clock); err == nil {
		t.Error("quadratic time passed")
	}
}

func TestWorkTakesThreadTime(t *testing.T) {
	if took, _ := measure(expand("a ", large), func(input string) { sink = len(strings.Fields(input)) }, threadTime); took <= 0 {
		t.Errorf("the work took %v", took)
	}
}
