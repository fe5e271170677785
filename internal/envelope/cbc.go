package envelope

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
)

// Burrito's format is a random IV, then AES-256-CBC with PKCS #7 padding, keyed
// by the SHA-256 of a passphrase. Nothing marks or authenticates it.

const (
	blockSize = aes.BlockSize
	cbcBuffer = 16 << 10
)

var errPadding = errors.New("its last block does not decrypt")

type passphrase struct {
	block  cipher.Block
	sealer *sealer
}

func newPassphrase(text string) (*passphrase, error) {
	key := sha256.Sum256([]byte(text))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	sealer, err := newSealer(text)
	return &passphrase{block, sealer}, err
}

// couldBeCBC reports whether size fits an IV and at least one block.
func couldBeCBC(size int64) bool { return size >= 2*blockSize && size%blockSize == 0 }

// decryptBlocks decrypts the whole blocks of data that follow its first.
func (p *passphrase) decryptBlocks(data []byte) []byte {
	plain := make([]byte, len(data)/blockSize*blockSize-blockSize)
	cipher.NewCBCDecrypter(p.block, data[:blockSize]).CryptBlocks(plain, data[blockSize:][:len(plain)])
	return plain
}

// padding returns the length of the padding that ends plain, or 0 if none does.
func padding(plain []byte) int {
	n := int(plain[len(plain)-1])
	if n > blockSize || !bytes.HasSuffix(plain, bytes.Repeat([]byte{byte(n)}, n)) {
		return 0
	}
	return n
}

func (p *passphrase) encrypt(dst io.Writer) (io.WriteCloser, error) {
	iv := make([]byte, blockSize)
	rand.Read(iv)
	_, err := dst.Write(iv)
	return &cbcWriter{dst, cipher.NewCBCEncrypter(p.block, iv), make([]byte, 0, cbcBuffer)}, err
}

type cbcWriter struct {
	dst     io.Writer
	mode    cipher.BlockMode
	pending []byte // never left full, so padding always fits
}

func (w *cbcWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), cbcBuffer-len(w.pending))
		w.pending = append(w.pending, rest[:n]...)
		rest = rest[n:]
		if len(w.pending) == cbcBuffer {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *cbcWriter) Close() error {
	n := blockSize - len(w.pending)%blockSize
	w.pending = append(w.pending, bytes.Repeat([]byte{byte(n)}, n)...)
	return w.flush()
}

func (w *cbcWriter) flush() error {
	w.mode.CryptBlocks(w.pending, w.pending)
	_, err := w.dst.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

// decrypt reads an object of size stored bytes.
func (p *passphrase) decrypt(src io.Reader, size int64) (io.Reader, error) {
	if !couldBeCBC(size) {
		return nil, errors.New("its length is not a whole number of cipher blocks")
	}
	iv := make([]byte, blockSize)
	if _, err := io.ReadFull(src, iv); err != nil {
		return nil, err
	}
	left := size - blockSize
	return &cbcReader{src: src, mode: cipher.NewCBCDecrypter(p.block, iv), left: left, buf: make([]byte, min(left, cbcBuffer))}, nil
}

type cbcReader struct {
	src        io.Reader
	mode       cipher.BlockMode
	left       int64
	buf, ready []byte
}

func (r *cbcReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.left == 0 {
			return 0, io.EOF
		}
		blocks := r.buf[:min(r.left, cbcBuffer)]
		if _, err := io.ReadFull(r.src, blocks); err != nil {
			return 0, noEOF(err)
		}
		r.mode.CryptBlocks(blocks, blocks)
		r.left -= int64(len(blocks))
		if r.left == 0 {
			n := padding(blocks)
			if n == 0 {
				return 0, errPadding
			}
			blocks = blocks[:len(blocks)-n]
		}
		r.ready = blocks
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
