package tokens

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// A -rapid.seed on the command line still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
