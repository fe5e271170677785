package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A call is one start of a tool, with all that it is given.
type call struct {
	Tool
	args []string
}

// moduleDir returns the directory of the root module.
func (c call) moduleDir() string {
	if dirs := flagValues(c.args, "chdir"); len(dirs) > 0 {
		return within(c.dir, dirs[0])
	}
	return cmp.Or(c.dir, ".")
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// workspace returns the workspace that is selected, as the tools find it.
func (c call) workspace() string {
	dataDir := within(c.moduleDir(), cmp.Or(c.env.get("TF_DATA_DIR"), ".terraform"))
	selected, _ := os.ReadFile(filepath.Join(dataDir, "environment")) // absent until one is selected
	return cmp.Or(c.env.get("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")
}

// allArgs returns the arguments after those that the tool takes from its environment.
func (c call) allArgs() []string {
	extra := c.env.get("TF_CLI_ARGS")
	if at := slices.IndexFunc(c.args, func(arg string) bool { return FlagName(arg) == "" }); at >= 0 {
		extra += " " + c.env.get("TF_CLI_ARGS_"+c.args[at])
	}
	return append(splitWords(extra), c.args...)
}

// variables returns the call's -var and -var-file arguments, in their order.
func (c call) variables() []string {
	var vars []string
	args := c.allArgs()
	for i, arg := range args {
		if name := FlagName(arg); name != "var" && name != "var-file" {
			continue
		}
		vars = append(vars, arg)
		if !strings.Contains(arg, "=") && i+1 < len(args) {
			vars = append(vars, args[i+1])
		}
	}
	return vars
}

// FlagName returns the name of the tools' flag in arg: "out" for -out, --out
// and -out=FILE. It is empty if arg is no flag.
func FlagName(arg string) string {
	name, ok := strings.CutPrefix(arg, "-")
	if !ok {
		return ""
	}
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "-"), "=")
	return name
}

// flagValues returns each value that args give a flag, after "=" or a space.
func flagValues(args []string, name string) []string {
	var values []string
	for i, arg := range args {
		if FlagName(arg) != name {
			continue
		}
		if _, value, joined := strings.Cut(arg, "="); joined {
			values = append(values, value)
		} else if i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}

var (
	shellWord = regexp.MustCompile(`(?s)(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+`)
	quoting   = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.`)
	escape    = regexp.MustCompile(`(?s)\\(.)`)
)

// splitWords divides text as the tools divide TF_CLI_ARGS.
func splitWords(text string) []string {
	words := shellWord.FindAllString(text, -1)
	for i, word := range words {
		words[i] = quoting.ReplaceAllStringFunc(word, func(part string) string {
			switch part[0] {
			case '\'':
				return part[1 : len(part)-1]
			case '"':
				part = part[1 : len(part)-1]
			}
			return escape.ReplaceAllString(part, "$1")
		})
	}
	return words
}
