package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// maxSource is the largest file of configuration or variables that is read.
const maxSource = 16 << 20

// ephemeralValues returns the strings and numbers that the call gives its root
// module's ephemeral variables. They are in no plan, so the server could not
// mask them. Values that another overrides are among them, and a file that
// cannot be read adds none: the tool will say what is wrong with it.
func (c call) ephemeralValues() []string {
	dir := c.moduleDir()
	names, values := declaredEphemeral(dir)
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		values = append(values, textValues(c.env.get("TF_VAR_"+name))...)
	}
	args := c.allArgs()
	for _, assignment := range flagValues(args, "var") {
		if name, text, _ := strings.Cut(assignment, "="); slices.Contains(names, strings.TrimSpace(name)) {
			values = append(values, textValues(text)...)
		}
	}
	files := filesIn(dir, "terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json")
	for _, name := range flagValues(args, "var-file") {
		files = append(files, within(dir, name))
	}
	for _, path := range files {
		values = append(values, fileValues(path, names)...)
	}
	return values
}

// declaredEphemeral returns the names of a module's ephemeral variables, and
// the values in their defaults.
func declaredEphemeral(dir string) (names, defaults []string) {
	module := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "variable", LabelNames: []string{"name"}}}}
	variable := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "ephemeral"}, {Name: "default"}}}
	for _, path := range filesIn(dir, "*.tf", "*.tf.json", "*.tofu", "*.tofu.json") {
		source := readSource(path)
		if !strings.Contains(source, "ephemeral") {
			continue
		}
		body, _ := parseSource(path, source)
		content, _, _ := body.PartialContent(module)
		for _, block := range content.Blocks {
			declared, _, _ := block.Body.PartialContent(variable)
			if !isTrue(declared.Attributes["ephemeral"]) {
				continue
			}
			names = append(names, block.Labels[0])
			if given := declared.Attributes["default"]; given != nil {
				defaults = append(defaults, leaves(given.Expr)...)
			}
		}
	}
	return names, defaults
}

func isTrue(attribute *hcl.Attribute) bool {
	if attribute == nil {
		return false
	}
	value, _ := attribute.Expr.Value(nil)
	return value.RawEquals(cty.True) || value.RawEquals(cty.StringVal("true"))
}

// fileValues returns what a file of variables assigns to names.
func fileValues(path string, names []string) []string {
	source := readSource(path)
	body, sound := parseSource(path, source)
	attributes, _ := body.JustAttributes()
	var values []string
	for _, name := range names {
		if attribute := attributes[name]; attribute != nil {
			found := leaves(attribute.Expr)
			values = append(values, found...)
			sound = sound && len(found) > 0
		}
	}
	if sound {
		return values
	}
	// The tool's error will quote the faulty line, which may well be the secret's.
	for line := range strings.Lines(source) {
		at := strings.IndexAny(line, "=:")
		if at >= 0 && slices.Contains(names, strings.Trim(line[:at], "\ufeff \t{\"")) {
			values = append(values, strings.Trim(line[at+1:], " \t\r\n\"',"))
		}
	}
	return values
}

// textValues returns the values in what -var or TF_VAR_ gives, which the
// variable's type makes either a string or an expression.
func textValues(text string) []string {
	values := []string{text}
	if expr, faults := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos); !faults.HasErrors() {
		values = append(values, leaves(expr)...)
	}
	return values
}

// leaves returns the strings and numbers in a constant expression.
func leaves(expr hcl.Expression) []string {
	whole, _ := expr.Value(nil) // What cannot be evaluated is unknown.
	var found []string
	_ = cty.Walk(whole, func(_ cty.Path, value cty.Value) (bool, error) {
		switch {
		case !value.IsKnown() || value.IsNull():
		case value.Type() == cty.String:
			found = append(found, value.AsString())
		case value.Type() == cty.Number:
			found = append(found, value.AsBigFloat().Text('f', -1))
		}
		return true, nil
	})
	return found
}

// parseSource returns as much of a file as can be parsed, and whether that is all.
func parseSource(path, source string) (hcl.Body, bool) {
	if strings.HasSuffix(path, ".json") {
		file, faults := hcljson.Parse([]byte(source), path)
		return file.Body, !faults.HasErrors()
	}
	file, faults := hclsyntax.ParseConfig([]byte(source), path, hcl.InitialPos)
	return file.Body, !faults.HasErrors()
}

// readSource leaves a pipe alone, since only the tool may empty it.
func readSource(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSource {
		return ""
	}
	source, _ := os.ReadFile(path)
	return string(source)
}

// filesIn returns the paths in dir whose names match one of the patterns.
func filesIn(dir string, patterns ...string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}
