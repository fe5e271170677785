package runner

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// engines are the programs that plan and apply, each with the variable that its
// GitHub action (setup-opentofu, setup-terraform) sets when it wraps it.
var engines = []struct{ name, wrapperVariable string }{
	{"tofu", "TOFU_CLI_PATH"},
	{"terraform", "TERRAFORM_CLI_PATH"},
}

// A Tool is OpenTofu, Terraform or a wrapper of them, in an initialised directory.
type Tool struct {
	name string
	path string
	dir  string // empty for the current directory
	env  environment
	// unwrapped is set if path is the program behind a GitHub action's wrapper.
	unwrapped bool
	// anyCommand is set for a command of exec's, which need not be a tool at all.
	anyCommand bool
}

// FindTools returns the named program, or else tofu and terraform where they
// are installed.
func FindTools(named, dir string) ([]Tool, error) {
	names := []string{"tofu", "terraform"}
	if named != "" {
		names = []string{named}
	}
	var tools []Tool
	for _, name := range names {
		path, unwrapped, err := lookUp(name)
		if err != nil {
			continue
		}
		tool := Tool{name: filepath.Base(name), path: path, dir: dir, env: toolEnvironment(), unwrapped: unwrapped}
		// This keeps it from advising 'apply' of a plan file that will be gone.
		if tool.env.get("TF_IN_AUTOMATION") == "" {
			tool.env = tool.env.with("TF_IN_AUTOMATION", "1")
		}
		tools = append(tools, tool)
	}
	if len(tools) == 0 {
		return nil, fmt.Errorf("cannot find %s: put it on PATH, or give --tool its path", strings.Join(names, " or "))
	}
	return tools, nil
}

// commandTool returns the program of a command that exec runs.
func commandTool(program string) Tool {
	tool := Tool{name: filepath.Base(program), path: program, env: toolEnvironment(), anyCommand: true}
	if !tool.isKnown() {
		// A script may call planstore itself, and finds its token file by the variable.
		tool.env = environment(os.Environ()).without("PLANSTORE_TOKEN")
	}
	if path, unwrapped, _ := lookUp(program); unwrapped {
		tool.path = path
		tool.unwrapped = true
	}
	return tool
}

// lookUp returns the absolute path of a program, or of the one behind it if it
// is a GitHub action's wrapper. That wrapper copies all that the tool prints to
// the step's outputs, and dies at the first interrupt, taking the tool with it.
func lookUp(name string) (path string, unwrapped bool, err error) {
	if path, err = exec.LookPath(name); err != nil {
		return "", false, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", false, err
	}
	for _, engine := range engines {
		dir := os.Getenv(engine.wrapperVariable)
		if dir == "" || !isSameFile(path, filepath.Join(dir, engine.name)) {
			continue
		}
		if behind, err := exec.LookPath(filepath.Join(dir, engine.name+"-bin")); err == nil {
			return behind, true, nil
		}
	}
	return path, false, nil
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a) // SameFile is false for nil
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// Name returns the program's name, without its directory.
func (t Tool) Name() string { return t.name }

func (t Tool) isEngine() bool     { return t.name == "tofu" || t.name == "terraform" }
func (t Tool) isTerragrunt() bool { return strings.HasPrefix(t.name, "terragrunt") }
func (t Tool) isKnown() bool      { return t.isEngine() || t.isTerragrunt() }

// toolEnvironment is our own without our token, which any provider or
// provisioner could read or print.
func toolEnvironment() environment {
	env := environment(os.Environ()).without("PLANSTORE_TOKEN").without("PLANSTORE_TOKEN_FILE")
	// Terragrunt's only sign of mock outputs is a warning, so it must print warnings.
	if slices.Contains([]string{"error", "stdout", "stderr"}, strings.ToLower(env.get("TG_LOG_LEVEL"))) {
		env = env.with("TG_LOG_LEVEL", "warn")
	}
	return env.without("TG_LOG_DISABLE")
}

// An environment is a list of NAME=VALUE.
type environment []string

func (e environment) get(name string) string {
	for _, variable := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e environment) with(name, value string) environment {
	return append(e.without(name), name+"="+value)
}

func (e environment) without(name string) environment {
	return slices.DeleteFunc(slices.Clone(e), func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}
