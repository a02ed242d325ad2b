// Package manual has only tests, which hold the manual to the code: its links resolve, and its limits are the code's constants.
package manual
