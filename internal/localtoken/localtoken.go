// Package localtoken keeps the admin token of a server that runs outside a
// cluster, in a file where the same user's commands find it.
package localtoken

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/planstore/planstore/pkg/client"
)

// minLength keeps a guessable word that someone typed into the file from
// becoming an admin token.
const minLength = 32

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
	if path, err = Path(); err != nil {
		return "", "", err
	}
	if token, ok := read(path); ok {
		return token, path, nil
	}
	if token, err = create(path); err != nil {
		return "", "", fmt.Errorf("cannot write the local token: %w; make %s writable", err, filepath.Dir(path))
	}
	return token, path, nil
}

func read(path string) (token string, sound bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 {
		return "", false
	}
	token, err = client.TokenFile(path)(context.Background())
	return token, err == nil && len(token) >= minLength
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
