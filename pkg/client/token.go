package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

const maxToken = 16 << 10

// A TokenSource returns the bearer token. It is called before every request,
// possibly from several goroutines.
type TokenSource func(context.Context) (string, error)

// StaticToken always supplies token, without surrounding white space.
func StaticToken(token string) TokenSource {
	token = strings.TrimSpace(token)
	return func(context.Context) (string, error) { return token, nil }
}

// TokenVariable reads the token from a variable of the environment, once. It may
// have white space around it, and the byte order mark of a file that it came from.
func TokenVariable(name string) TokenSource {
	token := strings.TrimSpace(strings.TrimPrefix(os.Getenv(name), "\ufeff"))
	return func(context.Context) (string, error) {
		if err := checkToken(token); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		return token, nil
	}
}

// TokenFile reads the token from a file before every request, and so follows a
// projected service-account token as it rotates. The file may be UTF-8 or
// UTF-16, with or without a byte order mark and line ends. A pipe is read once.
func TokenFile(path string) TokenSource {
	read := func() (string, error) {
		text, err := readText(path, 4*maxToken)
		if err != nil {
			return "", fmt.Errorf("cannot read the token file: %w", err)
		}
		token := strings.TrimSpace(text)
		if err := checkToken(token); err != nil {
			return "", fmt.Errorf("token file %s: %w", path, err)
		}
		return token, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		read = sync.OnceValues(read)
	}
	return func(context.Context) (string, error) { return read() }
}

// checkToken never repeats the token in its error.
func checkToken(token string) error {
	switch {
	case token == "":
		return errors.New("the token is empty; check the command that wrote it")
	case len(token) > maxToken:
		return errors.New("the token is longer than 16 KiB; give the token alone")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("the token holds a space, a line break, a quote or a character outside ASCII; give the token alone, on one line")
	}
	return nil
}

// readText reads a file of ASCII text in any encoding that an editor or
// PowerShell may have saved it in.
func readText(path string, limit int) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(b) > limit {
		return "", fmt.Errorf("%s is larger than %d KiB; check that it is the right file", path, limit>>10)
	}
	// ASCII in UTF-16 is the same bytes, with a zero beside each.
	return strings.NewReplacer("\x00", "", "\xff\xfe", "", "\xfe\xff", "", "\ufeff", "").Replace(string(b)), nil
}
