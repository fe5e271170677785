package envelope

import (
	"bytes"
	"context"
	"io"
	"math"
	"unicode/utf8"
)

// Burrito's objects, and copies made by tools that drop metadata, do not say
// what format they are in. This file guesses, and refuses when no guess fits.

const (
	// sniffSize takes in most of Burrito's objects whole, so that their padding
	// needs no second request.
	sniffSize  = 64 << 10
	textSample = 1 << 10
	// surePadding is a length of padding that a wrong key yields once in 2^48 tries.
	surePadding = 6
)

// sniff fills in the header of an object that has no metadata. It leaves Size
// negative when only decoding the whole object can tell it.
func (o *Object) sniff(ctx context.Context) error {
	size := o.Stored.Size
	head := make([]byte, min(size, sniffSize))
	if _, err := io.ReadFull(o.source, head); err != nil {
		return o.blame(noEOF(err))
	}
	o.source.unread = head
	o.Size = -1
	o.Written = Written(o.Stored)

	switch {
	case bytes.HasPrefix(head, []byte(ageMagic)):
		o.Format = Format{Cipher: Age, Compressed: bytes.HasPrefix(head[len(ageMagic):], []byte("v1 zstd "))}
	case bytes.HasPrefix(head, []byte(zstdMagic)):
		o.Format = Format{Compressed: true}
	case size < 2*blockSize || looksLikeArtifact(head):
		o.Size = size
	case couldBeCBC(size):
		return o.sniffCBC(ctx, head)
	case o.codec.passphrase != nil && size > 4*blockSize && looksLikeArtifact(o.codec.passphrase.decryptBlocks(head)):
		return damaged(o.key, "it is encrypted by Burrito and cut short")
	default:
		o.Size = size
	}
	return nil
}

func (o *Object) sniffCBC(ctx context.Context, head []byte) error {
	key := o.codec.passphrase
	if key == nil {
		return o.codec.undecryptable(o.key, Burrito)
	}
	tail := head[len(head)-2*blockSize:]
	if int64(len(head)) < o.Stored.Size {
		body, err := o.reget(ctx, o.Stored.Size-2*blockSize)
		if err != nil {
			return err
		}
		defer body.Close()
		tail = make([]byte, 2*blockSize)
		if _, err := io.ReadFull(body, tail); err != nil {
			return err
		}
	}
	pad := padding(key.decryptBlocks(tail))
	size := o.Stored.Size - blockSize - int64(pad)
	plain := key.decryptBlocks(head[:min(len(head), textSample)])
	plain = plain[:min(int64(len(plain)), size)]

	// A wrong key passes the padding check once in 256 tries, so the content must fit too.
	o.Format = Format{Cipher: Burrito, Compressed: bytes.HasPrefix(plain, []byte(zstdMagic))}
	switch {
	case pad == 0:
		return o.codec.undecryptable(o.key, Burrito)
	case o.Format.Compressed:
	case pad >= surePadding || looksLikeArtifact(plain):
		o.Size = size
	default:
		return o.codec.undecryptable(o.key, Burrito)
	}
	return nil
}

// looksLikeArtifact reports whether head starts a saved plan, a git bundle or
// text, as opposed to ciphertext.
func looksLikeArtifact(head []byte) bool {
	for _, magic := range []string{"PK\x03\x04", "# v2 git bundle\n", "# v3 git bundle\n"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	sample := head[:min(len(head), textSample)]
	odd := 0
	for rest := sample; len(rest) > 0; {
		r, width := utf8.DecodeRune(rest)
		rest = rest[width:]
		// NUL counts as text because of UTF-16, and ESC because of colours.
		control := r < ' ' && r != 0 && r != '\t' && r != '\n' && r != '\r' && r != 0x1b
		if control || r == 0x7f || r == utf8.RuneError && width == 1 {
			odd++
		}
	}
	// Logs hold stray bytes, so some are allowed: six standard deviations fewer
	// than the 54 in 100 that random bytes have.
	n := float64(len(sample))
	return float64(odd) <= max(math.Floor(n/16), n/2-3*math.Sqrt(n))
}
