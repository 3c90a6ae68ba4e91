package capiwasm

import (
	"math/bits"
	"unsafe"
)

// In WebAssembly, Go searches and compares text a byte at a time. These take eight.

const everyByte = 0x0101010101010101

// wordAt needs eight bytes at that place. WebAssembly is little-endian, and so are the machines that run unit tests.
func wordAt(text string, at int) uint64 {
	return *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), at))
}

// nextQuoteOrBackslash needs there to be one.
func nextQuoteOrBackslash(text string, at int) int {
	for ; at+8 <= len(text); at += 8 {
		word := wordAt(text, at)
		quotes, backslashes := word^'"'*everyByte, word^'\\'*everyByte
		// Subtracting one from a zero byte sets its top bit.
		if found := ((quotes - everyByte) | (backslashes - everyByte)) &^ word & (0x80 * everyByte); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

func isSameText(a, b string) bool {
	at := 0
	for len(a) == len(b) && at+8 <= len(a) && wordAt(a, at) == wordAt(b, at) {
		at += 8
	}
	return a[at:] == b[at:]
}
