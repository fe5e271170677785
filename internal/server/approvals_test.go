package server_test

import "github.com/planstore/planstore/internal/approval"

func protectAll(when approval.When, self bool) approval.Rules {
	return approval.Rules{{Layers: []string{"*/*"}, When: when, Approvals: 1, Expires: approval.DefaultExpires, Self: self}}
}
