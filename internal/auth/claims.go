package auth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Claims are what a token says, as JSON. A number keeps its spelling.
type Claims map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (c *Claims) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

// Values returns the spelling of a claim, or of each element if it is a list.
// Objects and nulls have none.
func (c Claims) Values(name string) []string {
	elements, isList := c[name].([]any)
	if !isList {
		elements = []any{c[name]}
	}
	var values []string
	for _, element := range elements {
		switch value := element.(type) {
		case string:
			values = append(values, value)
		case json.Number:
			values = append(values, value.String())
		case bool:
			values = append(values, strconv.FormatBool(value))
		}
	}
	return values
}

// text returns a claim that has one value, or else nothing.
func (c Claims) text(name string) string {
	if values := c.Values(name); len(values) == 1 {
		return values[0]
	}
	return ""
}

func (c Claims) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c[name] != nil })
}

// job tells a CI job's token by claims that no job can leave out. The issuer
// and the audience will not do: GitLab has one issuer for people and jobs, and
// a job chooses its audience.
func (c Claims) job() (_ Job, isJob bool) {
	id := func(parts ...string) string {
		for i, name := range parts {
			parts[i] = c.text(name)
		}
		return strings.TrimRight(strings.Join(parts, "/"), "/")
	}
	switch {
	case c.hasAny("repository_id", "run_id", "job_workflow_ref", "event_name"):
		return Job{
			ID:    id("repository_id", "run_id", "run_attempt", "check_run_id"),
			Actor: c.text("actor"), Repository: c.text("repository"), Ref: c.text("ref"),
		}, true
	case c.hasAny("pipeline_id", "pipeline_source", "ref_protected", "project_path"), strings.HasPrefix(c.text("sub"), "project_path:"):
		return Job{
			ID:    id("project_id", "pipeline_id", "job_id"),
			Actor: c.text("user_login"), Repository: c.text("project_path"), Ref: c.text("ref"),
		}, true
	}
	return Job{}, false
}

// disownsEmail reports whether the issuer says that it has not verified the email address.
func (c Claims) disownsEmail() bool { return c.text("email_verified") == "false" }

func (c Claims) displayName() string {
	if c.disownsEmail() {
		return c.text("preferred_username")
	}
	return cmp.Or(c.text("email"), c.text("preferred_username"))
}

// quote words a claim's values for a message, briefly.
func quote(values []string) string {
	const most = 5
	var quoted []string
	for _, value := range values[:min(len(values), most)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", value))
	}
	if len(values) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(values)-most))
	}
	if len(values) == 1 {
		return quoted[0]
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// notes says what the issuer has left out of the token.
func (c Claims) notes() []string {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	if c["groups"] != nil || elsewhere["groups"] == nil && c["hasgroups"] == nil {
		return nil
	}
	return []string{"the provider left the groups out of the token, as Entra ID does for a person in over 200; " +
		"have it send only the groups that are assigned to the application, or use app roles"}
}
