package media

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"slices"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

// coordinate stands for the three fractions of a latitude.
const coordinate = "degrees_minutes_seconds_"

// exifWithPosition has an orientation, and a GPS directory with a latitude.
func exifWithPosition(header string, order binary.AppendByteOrder) []byte {
	entry := func(tag, kind uint16, count, value uint32) []byte {
		return order.AppendUint32(order.AppendUint32(order.AppendUint16(order.AppendUint16(nil, tag), kind), count), value)
	}
	return slices.Concat([]byte(header), order.AppendUint16(nil, 2), entry(0x112, 3, 1, 6), entry(0x8825, 4, 1, 38), make([]byte, 4),
		order.AppendUint16(nil, 1), entry(2, 5, 3, 56), make([]byte, 4), []byte(coordinate))
}

func TestAPhotoLosesItsPositionAndNothingElse(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 8, 8))
	var asJPEG, asPNG bytes.Buffer
	if jpeg.Encode(&asJPEG, picture, nil) != nil || png.Encode(&asPNG, picture) != nil {
		t.Fatal("encoding failed")
	}
	const xmp = `<rdf:Description exif:GPSLatitude="48,51.5N" tiff:Model="X100"><exif:GPSLongitude>2,17.7E</exif:GPSLongitude>`
	segment := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(len(data)+2)), data...)
	}
	chunk := func(data []byte) []byte {
		return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(data)-4)), data...), crc32.ChecksumIEEE(data))
	}
	for _, exif := range [][]byte{exifWithPosition("II*\x00\x08\x00\x00\x00", binary.LittleEndian), exifWithPosition("MM\x00*\x00\x00\x00\x08", binary.BigEndian)} {
		for name, file := range map[string][]byte{
			"a.JPG": slices.Insert(bytes.Clone(asJPEG.Bytes()), 2, slices.Concat(segment(append([]byte("Exif\x00\x00"), exif...)), segment([]byte(xmp)))...),
			"a.png": slices.Insert(bytes.Clone(asPNG.Bytes()), 33, slices.Concat(chunk(append([]byte("eXIf"), exif...)), chunk([]byte("iTXt"+xmp)))...),
			// These may keep it anywhere, so it lies across the end of a window here.
			"a.heic": slices.Concat(make([]byte, 2*maxMetadata-45), exif, []byte(xmp)),
		} {
			removed, err := removeLocation(name, inMemory(file), int64(len(file)))
			if !removed || err != nil {
				t.Errorf("%s: removed %v, %v", name, removed, err)
			}
			for text, stays := range map[string]bool{coordinate[:8]: false, "48,51": false, "17.7": false, "X100": true, string(exif[:22]): true} {
				if bytes.Contains(file, []byte(text)) != stays {
					t.Errorf("%s: %q stays: %v", name, text, !stays)
				}
			}
			if _, _, err := image.Decode(bytes.NewReader(file)); err != nil && name != "a.heic" {
				t.Errorf("%s no longer opens: %v", name, err)
			}
			if again, _ := removeLocation(name, inMemory(file), int64(len(file))); again {
				t.Errorf("%s: a file without a position is said to have had one", name)
			}
		}
		if removed, _ := removeLocation("photos.zip", inMemory(exif), int64(len(exif))); removed {
			t.Error("an archive was altered")
		}
	}
}

func FuzzLocationCost(f *testing.F) {
	costtest.Fuzz(f, 20, func(input string) { _, _ = removeLocation("a.jpg", inMemory(input), int64(len(input))) },
		string(exifWithPosition("II*\x00\x08\x00\x00\x00", binary.LittleEndian)), `:GPSLatitude="1"`, pngSignature+"«\x00\x00\x00\x00eXIf0000»")
}
