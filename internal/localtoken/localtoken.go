// Package localtoken keeps the admin token of a server that runs outside a
// cluster, in a file where the same user's commands find it.
package localtoken

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// minLength keeps a guessable word that someone typed into the file from
// becoming an admin token.
const minLength = 32

// maxLength is the longest token that the server accepts.
const maxLength = 16 << 10

// Path returns where the token is kept. The file may not exist.
func Path() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no place for the local token: %w; set HOME to a writable directory", err)
	}
	return filepath.Join(dir, "planstore", "token"), nil
}

// Ensure returns the token and its path. It makes a new one when the file is
// missing, holds no usable token, or is open to other users. Servers that start
// at the same moment get the same token.
func Ensure() (token, path string, err error) {
	path, err = Path()
	if err != nil {
		return "", "", err
	}
	if token, ok := read(path); ok {
		return token, path, nil
	}
	token, err = create(path)
	if err != nil {
		return "", "", fmt.Errorf("cannot write the local token: %w; make %s writable", err, filepath.Dir(path))
	}
	return token, path, nil
}

func read(path string) (token string, sound bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 {
		return "", false
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	token = strings.TrimSpace(string(text))
	sendable := !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' })
	return token, err == nil && sendable && minLength <= len(token) && len(token) <= maxLength
}

func create(path string) (string, error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if token, ok := read(path); ok {
		return token, nil
	}

	tmp, err := os.CreateTemp(dir, ".token-")
	if err != nil {
		return "", err
	}
	defer os.Remove(tmp.Name())
	token := rand.Text() + rand.Text()
	_, err = tmp.WriteString(token + "\n")
	if err := errors.Join(err, tmp.Close()); err != nil {
		return "", err
	}
	return token, os.Rename(tmp.Name(), path)
}
