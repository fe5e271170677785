package service

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planstore/planstore/internal/approval"
	"github.com/planstore/planstore/internal/core"
	"github.com/planstore/planstore/internal/units"
)

// namedLayers is how many of a rule's layers doctor names.
const namedLayers = 20

func (s *Settings) readProtect(list *yaml.Node) error {
	return eachItem(list, func(item *yaml.Node) error {
		rule, err := readRule(item)
		s.protect = append(s.protect, rule)
		return err
	})
}

func readRule(item *yaml.Node) (approval.Rule, error) {
	rule := approval.Rule{Line: item.Line, Approvals: 1, Expires: approval.DefaultExpires}
	patterns := func(into *[]string) reader {
		return oneOrMore(func(pattern string) error {
			*into = append(*into, pattern)
			return approval.CheckPattern(pattern)
		})
	}
	err := fields{
		"layers": patterns(&rule.Layers),
		"except": patterns(&rule.Except),
		"when": oneValue(func(text string) error {
			rule.When = approval.When(text)
			if rule.When != approval.Destroys && rule.When != approval.Changes {
				return fmt.Errorf("%.40q is unknown; use destroys or changes", text)
			}
			return nil
		}),
		"approvals": oneValue(func(text string) (err error) {
			rule.Approvals, err = strconv.Atoi(text)
			if err != nil || rule.Approvals < 1 || rule.Approvals > approval.MaxApprovals {
				return fmt.Errorf("%.40q will not do; give a number of people from 1 to %d", text, approval.MaxApprovals)
			}
			return nil
		}),
		"expires": oneValue(func(text string) (err error) {
			rule.Expires, err = units.ParseDuration(text)
			if err != nil || rule.Expires <= 0 {
				return fmt.Errorf("%.40q will not do; give a duration such as 7d or 12h", text)
			}
			return nil
		}),
		"self": func(value *yaml.Node) error {
			if value.Decode(&rule.Self) != nil {
				return errors.New("give true or false")
			}
			return nil
		},
	}.read(item, "layers", "when")
	return rule, err
}

// checkProtect says which stored layers each rule holds for.
func (d doctor) checkProtect(ctx context.Context, st *core.Core) {
	if len(d.protect) == 0 {
		return
	}
	layers, err := st.Maintenance.Layers(ctx)
	if err != nil {
		d.check("protect", "", d.location.explain("list", "layers/", err))
		return
	}
	for i, rule := range d.protect {
		var names []string
		shadowed := false
		for _, layer := range layers {
			if d.protect.For(layer) == &d.protect[i] {
				names = append(names, layer.String())
			} else if rule.Matches(layer) {
				shadowed = true
			}
		}
		subject := fmt.Sprintf("the rule at line %d (%s)", rule.Line, strings.Join(rule.Layers, ", "))
		switch {
		case len(names) > namedLayers:
			d.check("protect", fmt.Sprintf("%s matches %s and %d more", subject, strings.Join(names[:namedLayers], ", "), len(names)-namedLayers), nil)
		case len(names) > 0:
			d.check("protect", subject+" matches "+strings.Join(names, ", "), nil)
		case shadowed:
			d.report(Check{"protect", "warn", subject + " matches no layer that an earlier rule has not taken; move it up, or remove it"})
		default:
			d.report(Check{"protect", "warn", subject + " matches no stored layer; check its spelling against `planstore ls`"})
		}
	}
}
