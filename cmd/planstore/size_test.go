package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// listed returns the words that go list prints for the program and all that it links.
func listed(t *testing.T, format string) []string {
	out, err := exec.Command("go", "list", "-deps", "-f", format, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func within(root string) func(string) bool {
	return func(path string) bool { return path == root || strings.HasPrefix(path, root+"/") }
}

// The project is built on these five. Our own code must import each: it is not
// enough that some other library links it.
func TestProgramUsesItsFivePackages(t *testing.T) {
	imports := listed(t, `{{if and .Module .Module.Main}}{{join .Imports " "}}{{end}}`)
	for _, required := range []string{
		"github.com/labstack/echo/v4",
		"github.com/aws/aws-sdk-go-v2/service/s3",
		"cloud.google.com/go/storage",
		"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob",
		"k8s.io/client-go",
	} {
		if !slices.ContainsFunc(imports, within(required)) {
			t.Errorf("the program no longer uses %s, which is a fixed choice of the project", required)
		}
	}
}

// Every runner pod copies the program, and each of these adds megabytes to it.
func TestProgramLinksNothingHeavy(t *testing.T) {
	linked := listed(t, "{{.ImportPath}}")
	for heavy, instead := range map[string]string{
		"k8s.io/client-go/kubernetes/scheme": "use a rest.RESTClient that knows only the types it needs",
		"github.com/apache/arrow-go":         "keep azblob at a version that does not import it",
	} {
		if slices.ContainsFunc(linked, within(heavy)) {
			t.Errorf("the program links %s; %s", heavy, instead)
		}
	}
}
