package envelope

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A compressed object is a series of independent zstd frames. A streaming
// encoder holds megabytes for as long as an upload lasts; frames let every
// upload share a few. Skippable frames, which the zstd program passes over,
// carry the rest:
//
//	magic, then for each frame its length and the frame, then a length of zero
const (
	frameSize = 256 << 10
	// maxFrame leaves room for the overhead on bytes that do not compress.
	maxFrame = frameSize + 1<<10

	zstdMagic    = "\x5b\x2a\x4d\x18\x0c\x00\x00\x00planstore v1"
	lengthPrefix = "\x5c\x2a\x4d\x18\x04\x00\x00\x00"
	lengthSize   = len(lengthPrefix) + 4
)

var errFraming = errors.New("its compressed frames are out of order")

type frameBuffer [lengthSize + maxFrame]byte

type compressor struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// turns keeps uploads that wait for an encoder from holding a second buffer.
	turns   chan struct{}
	buffers sync.Pool
}

func newCompressor() (*compressor, error) {
	workers := min(runtime.GOMAXPROCS(0), 4)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(workers),
		zstd.WithWindowSize(frameSize), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(workers), zstd.WithDecoderMaxMemory(frameSize))
	if err != nil {
		return nil, err
	}
	c := &compressor{encoder: encoder, decoder: decoder, turns: make(chan struct{}, workers)}
	c.buffers.New = func() any { return new(frameBuffer) }
	return c, nil
}

// compress copies src to dst and returns how much it read.
func (c *compressor) compress(dst io.Writer, src io.Reader) (total int64, err error) {
	if _, err := io.WriteString(dst, zstdMagic); err != nil {
		return 0, err
	}
	buf := c.buffers.Get().(*frameBuffer)
	defer c.buffers.Put(buf)
	for {
		n, ended, err := fill(src, buf[:frameSize])
		if err != nil {
			return total, err
		}
		if n > 0 {
			total += int64(n)
			if _, err := dst.Write(c.encodeInPlace(buf, n)); err != nil {
				return total, err
			}
		}
		if ended {
			_, err := dst.Write(appendLength(nil, 0))
			return total, err
		}
	}
}

// encodeInPlace replaces the first n bytes of buf by a length and a frame.
func (c *compressor) encodeInPlace(buf *frameBuffer, n int) []byte {
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	scratch := c.buffers.Get().(*frameBuffer)
	defer c.buffers.Put(scratch)
	frame := c.encoder.EncodeAll(buf[:n], scratch[:0])
	return append(appendLength(buf[:0], len(frame)), frame...)
}

func appendLength(b []byte, n int) []byte {
	return binary.LittleEndian.AppendUint32(append(b, lengthPrefix...), uint32(n))
}

func (c *compressor) decompress(src io.Reader) (*frameReader, error) {
	magic := make([]byte, len(zstdMagic))
	if _, err := io.ReadFull(src, magic); err != nil {
		return nil, noEOF(err)
	}
	if string(magic) != zstdMagic {
		return nil, errFraming
	}
	return &frameReader{c: c, src: src, buf: c.buffers.Get().(*frameBuffer)}, nil
}

type frameReader struct {
	c     *compressor
	src   io.Reader
	buf   *frameBuffer
	ready []byte
	ended bool
}

func (r *frameReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		if err := r.nextFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *frameReader) nextFrame() error {
	head := r.buf[:lengthSize]
	if _, err := io.ReadFull(r.src, head); err != nil {
		return noEOF(err)
	}
	length := binary.LittleEndian.Uint32(head[len(lengthPrefix):])
	if string(head[:len(lengthPrefix)]) != lengthPrefix || length > maxFrame {
		return errFraming
	}
	if length == 0 {
		// Reading on also makes a cipher underneath check its own end.
		n, ended, err := fill(r.src, r.buf[:1])
		if n > 0 {
			return errFraming
		}
		r.ended = ended
		return err
	}
	if _, err := io.ReadFull(r.src, r.buf[:length]); err != nil {
		return noEOF(err)
	}

	r.c.turns <- struct{}{}
	defer func() { <-r.c.turns }()
	frame, plain := r.buf, r.c.buffers.Get().(*frameBuffer)
	defer r.c.buffers.Put(frame)
	var err error
	r.buf = plain
	r.ready, err = r.c.decoder.DecodeAll(frame[:length], plain[:0])
	if err != nil {
		r.ready = nil
	}
	return err
}

// release gives the buffer back. The reader must not be used again.
func (r *frameReader) release() {
	r.c.buffers.Put(r.buf)
	r.buf = nil
	r.ready = nil
	r.ended = true
}
