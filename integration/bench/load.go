package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// workload is what a number of connections send to one server. The load shares its cores with the
// server, so it writes prepared bytes and reads answers in place: net/http would cost as much as what is measured.
type workload struct {
	address     string
	connections int
	// open prepares one connection's part in a round.
	open func() conversation
}

// conversation is one connection's requests, and its judgement of the answers.
type conversation struct {
	// next appends a whole HTTP request. No two requests of a run get the same serial.
	next  func(to []byte, serial int64) []byte
	check func(status int, body []byte) error
}

var serials atomic.Int64

// rate runs one round, and returns the answers per second.
func (w workload) rate(length time.Duration) (float64, error) {
	return w.run(length, math.MaxInt64)
}

// send shares out a number of requests among the connections.
func (w workload) send(requests int) error {
	_, err := w.run(time.Hour, int64(requests/w.connections))
	return err
}

func (w workload) run(length time.Duration, mostEach int64) (float64, error) {
	conversations := make([]conversation, w.connections)
	for i := range conversations {
		conversations[i] = w.open()
	}
	var answers atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for _, c := range conversations {
		group.Go(func() error {
			count, err := c.hold(w.address, start.Add(length), mostEach)
			answers.Add(count)
			return err
		})
	}
	err := group.Wait()
	return float64(answers.Load()) / time.Since(start).Seconds(), err
}

// hold sends requests, one at a time, until the end of the round.
func (c conversation) hold(address string, end time.Time, most int64) (count int64, err error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(end.Add(time.Minute)); err != nil {
		return 0, err
	}
	answer := answerReader{from: bufio.NewReaderSize(conn, 128<<10)}
	var request []byte
	for ; count < most && time.Now().Before(end); count++ {
		request = c.next(request[:0], serials.Add(1))
		if _, err := conn.Write(request); err != nil {
			return count, err
		}
		if err := answer.read(); err != nil {
			return count, fmt.Errorf("reading an answer: %w", err)
		}
		if err := c.check(answer.status, answer.body); err != nil {
			return count, fmt.Errorf("a wrong answer: %w: %d %.600s", err, answer.status, answer.body)
		}
	}
	return count, nil
}

// answerReader reads HTTP/1.1 responses into one buffer.
type answerReader struct {
	from   *bufio.Reader
	status int
	body   []byte
}

func (a *answerReader) read() error {
	line, err := a.line()
	if err != nil {
		return err
	}
	_, line, _ = bytes.Cut(line, []byte(" "))
	if a.status, err = strconv.Atoi(string(line[:min(3, len(line))])); err != nil {
		return err
	}
	a.body = a.body[:0]
	length := -1
	for line, err = a.line(); err == nil && len(line) > 0; line, err = a.line() {
		if name, value, _ := bytes.Cut(line, []byte(": ")); bytes.EqualFold(name, []byte("Content-Length")) {
			if length, err = strconv.Atoi(string(value)); err != nil {
				return err
			}
		}
	}
	switch {
	case err != nil:
		return err
	case length < 0:
		return a.readChunks()
	}
	return a.readBody(length)
}

func (a *answerReader) readChunks() error {
	for {
		line, err := a.line()
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(string(line), 16, 32)
		if err != nil {
			return err
		}
		if err := a.readBody(int(size)); err != nil {
			return err
		}
		if _, err := a.line(); err != nil || size == 0 {
			return err
		}
	}
}

func (a *answerReader) readBody(length int) error {
	held := len(a.body)
	a.body = slices.Grow(a.body, length)[:held+length]
	_, err := io.ReadFull(a.from, a.body[held:])
	return err
}

func (a *answerReader) line() ([]byte, error) {
	line, err := a.from.ReadSlice('\n')
	return bytes.TrimRight(line, "\r\n"), err
}
