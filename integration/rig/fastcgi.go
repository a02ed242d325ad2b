package rig

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
)

// FastCGI's record types: https://fastcgi-archives.github.io/FastCGI_Specification.html#S8
const (
	recordBegin  = 1
	recordEnd    = 3
	recordParams = 4
	recordStdin  = 5
	recordStdout = 6
)

// fastCGI runs one request on php-fpm, with no web server in between.
func fastCGI(ctx context.Context, socket string, params map[string]string, body []byte) (*http.Response, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	const responder = 1
	request := appendRecord(nil, recordBegin, []byte{0, responder, 0, 0, 0, 0, 0, 0})
	for name, value := range params {
		// The high bit marks a length of four bytes.
		pair := binary.BigEndian.AppendUint32(nil, uint32(len(name))|1<<31)
		pair = binary.BigEndian.AppendUint32(pair, uint32(len(value))|1<<31)
		request = appendRecord(request, recordParams, append(pair, name+value...))
	}
	request = appendRecord(request, recordParams, nil)
	for part := range slices.Chunk(body, 1<<15) {
		request = appendRecord(request, recordStdin, part)
	}
	// PHP may answer before it has read the whole body.
	go func() { _, _ = conn.Write(appendRecord(request, recordStdin, nil)) }()

	stdout, err := readStdout(bufio.NewReader(conn))
	if err != nil {
		return nil, fmt.Errorf("reading from php-fpm: %w", err)
	}
	return parseCGI(stdout)
}

func appendRecord(to []byte, kind byte, content []byte) []byte {
	to = binary.BigEndian.AppendUint16(append(to, 1, kind, 0, 1), uint16(len(content)))
	return append(append(to, 0, 0), content...)
}

func readStdout(from io.Reader) ([]byte, error) {
	var stdout []byte
	for {
		var header struct {
			Version, Kind   uint8
			Request, Length uint16
			Padding, _      uint8
		}
		if err := binary.Read(from, binary.BigEndian, &header); err != nil {
			return nil, err
		}
		content := make([]byte, int(header.Length)+int(header.Padding))
		if _, err := io.ReadFull(from, content); err != nil {
			return nil, err
		}
		switch header.Kind {
		case recordStdout:
			stdout = append(stdout, content[:header.Length]...)
		case recordEnd:
			return stdout, nil
		}
	}
}

func parseCGI(stdout []byte) (*http.Response, error) {
	reader := bufio.NewReader(bytes.NewReader(stdout))
	header, err := textproto.NewReader(reader).ReadMIMEHeader()
	if err != nil {
		return nil, err
	}
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header(header), Body: io.NopCloser(reader), ContentLength: -1}
	if status := header.Get("Status"); status != "" {
		header.Del("Status")
		_, err = fmt.Fscan(strings.NewReader(status), &response.StatusCode)
	}
	return response, err
}
