package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on a record's text, in bytes.
const (
	MaxCommit     = 255
	MaxBranch     = 400
	MaxURL        = 2048
	MaxLabelKey   = 63
	MaxLabelValue = 1024
	MaxTool       = 255
	MaxWorkspace  = 255
)

// Check returns the first reason for which a server would refuse the record.
func (r Record) Check() error {
	var c checker
	c.require(r.Action == KindPlan || r.Action == KindApply, "action", string(r.Action), "must be plan or apply")
	c.require(slices.Contains([]RunState{Running, Succeeded, Failed}, r.State), "state", string(r.State), "must be running, succeeded or failed")
	c.require(r.Plan == nil || r.Action == KindApply, "plan", string(r.Action), "must be left out unless the action is apply")
	c.require(!r.Speculative || r.Action == KindPlan, "speculative", "true", "must be left out unless the action is plan")
	for name, digest := range r.SHA256 {
		sum, notHex := hex.DecodeString(digest)
		c.require(name == PlanBin || name == PlanJSON, "sha256", string(name), "must have only the keys plan.bin and plan.json")
		c.require(notHex == nil && len(sum) == sha256.Size, "sha256", digest, "must have values of 64 hexadecimal digits")
	}
	if c.err != nil {
		return c.err
	}
	return r.CheckText()
}

// CheckText is the part of Check that is about the tool, workspace, commit,
// branch, URL and labels. A runner calls it before it starts its command, since
// a server that is away could only refuse them later.
func (r Record) CheckText() error {
	var c checker
	c.text("tool", r.Tool, MaxTool)
	c.text("workspace", r.Workspace, MaxWorkspace)
	c.text("commit", r.Commit, MaxCommit)
	c.text("branch", r.Branch, MaxBranch)
	u, notURL := url.Parse(r.URL)
	c.require(notURL != nil || u.User == nil, "url", "…@…", "must hold no user or password, since everyone who may list runs sees it")
	c.text("url", r.URL, MaxURL)
	c.require(r.URL == "" || notURL == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", "url", r.URL, "must be an http or https URL")
	c.require(len(r.Labels) <= MaxLabels, "labels", fmt.Sprint(len(r.Labels), " pairs"), fmt.Sprintf("must be at most %d", MaxLabels))
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		c.require(key != "", "a key in labels", key, "must have a name")
		c.text("key in labels", key, MaxLabelKey)
		c.text("value in labels", r.Labels[key], MaxLabelValue)
	}
	return c.err
}

// A checker keeps the first rule that is broken.
type checker struct{ err error }

func (c *checker) require(holds bool, field, value, rule string) {
	switch {
	case holds || c.err != nil:
	case value == "":
		c.err = fmt.Errorf("%s is empty: it %s", field, rule)
	default:
		c.err = fmt.Errorf("invalid %s %.64q: it %s", field, value, rule)
	}
}

func (c *checker) text(field, value string, limit int) {
	fits := len(value) <= limit && utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl)
	c.require(fits, field, value, fmt.Sprintf("must be at most %d bytes of UTF-8, with no control character", limit))
}
