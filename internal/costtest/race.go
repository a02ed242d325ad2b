//go:build race

package costtest

func init() { raceDetector = true }
