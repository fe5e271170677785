package wildcard

import "testing"

func TestMatch(t *testing.T) {
	for pattern, want := range map[string]bool{
		"module.db.x": true, "*": true, "module.*": true, "*.x": true, "m*b*x": true, "module.db.x*": true, "**": true,
		"": false, "module.db": false, "module.db.?": false, "*x*x": false, "module.db.x*x": false, "db*": false,
	} {
		if got := Match(pattern, "module.db.x"); got != want {
			t.Errorf("%q gives %t", pattern, got)
		}
	}
}
