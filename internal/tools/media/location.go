package media

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"regexp"
	"slices"
)

// A camera notes where a photo was taken, and WordPress serves the file as it came. The position is overwritten in place,
// so the picture, its orientation and its credits stay as they are.

// maxMetadata is the largest block of metadata that is looked through. JPEG allows half as much.
const maxMetadata = 128 << 10

var photoExtensions = []string{"jpg", "jpeg", "jpe", "png", "webp", "avif", "heic", "heif"}

type editable interface {
	io.ReaderAt
	io.WriterAt
}

// inMemory is a file that is edited where it is.
type inMemory []byte

func (m inMemory) ReadAt(p []byte, at int64) (int, error)  { return bytes.NewReader(m).ReadAt(p, at) }
func (m inMemory) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }

// removeLocation reports whether the file was a photo that held a position.
func removeLocation(name string, file editable, size int64) (removed bool, err error) {
	if !slices.Contains(photoExtensions, fileExtension(name)) {
		return false, nil
	}
	window := make([]byte, min(2*maxMetadata, size))
	for at := int64(0); at < size; at += maxMetadata {
		part := window[:min(int64(len(window)), size-at)]
		if _, err := file.ReadAt(part, at); err != nil {
			return removed, err
		}
		if at == 0 && bytes.HasPrefix(part, []byte(pngSignature)) {
			return removeFromPNG(file, size)
		}
		if blankLocation(part) {
			removed = true
			if _, err := file.WriteAt(part, at); err != nil {
				return removed, err
			}
		}
	}
	return removed, nil
}

const pngSignature = "\x89PNG\r\n\x1a\n"

// removeFromPNG goes by chunks, since each has a checksum: its length, its type, its data, and a CRC of the last two.
func removeFromPNG(file editable, size int64) (removed bool, err error) {
	at := int64(len(pngSignature))
	chunks := bufio.NewReader(io.NewSectionReader(file, at, size-at))
	for {
		head, err := chunks.Peek(8)
		if err != nil {
			return removed, nil // WordPress judges a file that is cut short.
		}
		length := int64(binary.BigEndian.Uint32(head))
		if kind := string(head[4:]); (kind == "eXIf" || kind == "iTXt") && length <= maxMetadata && at+length+12 <= size {
			chunk := make([]byte, 4+length, 8+length)
			if _, err := file.ReadAt(chunk, at+4); err != nil {
				return removed, err
			}
			if blankLocation(chunk) {
				removed = true
				if _, err := file.WriteAt(binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk)), at+4); err != nil {
					return removed, err
				}
			}
		}
		_, _ = chunks.Discard(int(min(length, size) + 12)) // The next Peek fails too.
		at += length + 12
	}
}

// xmpPosition matches a coordinate in XMP, as an attribute or as an element.
var xmpPosition = regexp.MustCompile(`^:(?i:GPS)\w{0,8}(?:Latitude|Long?t?itude)\s*(?:=\s*["']|>)([^"'<]{1,64})`)

// blankLocation overwrites the positions in the Exif and XMP that lie anywhere in data.
func blankLocation(data []byte) (found bool) {
	const mostBlocks = 16 // A photo has one, and one for each picture that it embeds.
	for header, order := range map[string]binary.ByteOrder{"II*\x00\x08\x00\x00\x00": binary.LittleEndian, "MM\x00*\x00\x00\x00\x08": binary.BigEndian} {
		for rest, n := data, 0; n < mostBlocks; n++ {
			at := bytes.Index(rest, []byte(header))
			if at < 0 {
				break
			}
			found = blankExif(rest[at:], order) || found
			rest = rest[at+len(header):]
		}
	}
	for _, start := range []string{":GPS", ":Gps"} {
		for rest, n := data, 0; n < 32*mostBlocks; n++ {
			at := bytes.Index(rest, []byte(start))
			if at < 0 {
				break
			}
			if match := xmpPosition.FindSubmatch(rest[at:min(at+128, len(rest))]); match != nil {
				found = blankDigits(match[1]) || found
			}
			rest = rest[at+len(start):]
		}
	}
	return found
}

func blankDigits(text []byte) (changed bool) {
	for i, b := range text {
		if '1' <= b && b <= '9' {
			text[i], changed = '0', true
		}
	}
	return changed
}

// blankExif empties the GPS directory of an Exif block, which is laid out as a TIFF file: a directory is a count, and then
// entries of a tag, a type, a count, and a value or its offset.
func blankExif(tiff []byte, order binary.ByteOrder) (found bool) {
	const gpsTag, entryBytes, mostEntries, longestValue = 0x8825, 12, 512, 1024
	part := func(offset, length uint64) []byte {
		if offset+length > uint64(len(tiff)) {
			return nil
		}
		return tiff[offset : offset+length]
	}
	directory := func(offset uint64) (whole, entries []byte) {
		if count := part(offset, 2); count != nil && order.Uint16(count) <= mostEntries {
			whole = part(offset, 2+entryBytes*uint64(order.Uint16(count)))
		}
		return whole, whole[min(2, len(whole)):]
	}
	_, first := directory(8)
	for entry := range slices.Chunk(first, entryBytes) {
		if order.Uint16(entry) != gpsTag {
			continue
		}
		whole, gps := directory(uint64(order.Uint32(entry[8:])))
		for field := range slices.Chunk(gps, entryBytes) {
			length := uint64(order.Uint32(field[4:])) * typeBytes[order.Uint16(field[2:])]
			if length > 4 && length <= longestValue {
				clear(part(uint64(order.Uint32(field[8:])), length))
			}
		}
		clear(whole)
		return len(gps) > 0
	}
	return false
}

// typeBytes are the sizes of TIFF's types.
var typeBytes = map[uint16]uint64{1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 7: 1, 9: 4, 10: 8}
