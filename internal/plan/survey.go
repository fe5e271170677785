package plan

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/planstore/planstore/internal/redact"
	"github.com/planstore/planstore/pkg/api"
)

// maxHeldVariables is how much of the variables is kept while waiting for the
// configuration to say which are sensitive. Larger ones are read again.
const maxHeldVariables = 1 << 20

var versionPattern = regexp.MustCompile(`^v?[0-9]+(\.[0-9]+){1,2}([-+][0-9A-Za-z.+-]{1,40})?$`)

// beforeMarkers matches the versions of Terraform before 0.15.
var beforeMarkers = regexp.MustCompile(`^v?0\.([0-9]|1[0-4])\b`)

// FindSecrets returns what to mask in the text about some plans: every value that
// they mark as sensitive, and the credentials that only a plan's structure gives
// away. If one of them is too old to mark them all, it returns ErrUnmarked as well.
func FindSecrets(ctx context.Context, sources ...Source) (*redact.Secrets, error) {
	s := &stream{ctx: ctx}
	c := newCollector(ctx)
	c.forText = true
	var unmarked error
	for _, src := range sources {
		p, err := survey(s, src, c)
		if err != nil {
			return nil, err
		}
		if p.unmarked {
			unmarked = ErrUnmarked
		}
	}
	return c.Secrets(), unmarked
}

// A checkedPlan has been read from end to end.
type checkedPlan struct {
	stream *stream
	src    Source

	terraformVersion    string
	caveats             api.Caveats
	hasChanges, drifted bool
	unmarked            bool           // it is from before sensitivity markers
	listed              map[string]int // by section, the changes that views list
	sensitiveOutputs    map[string]bool
	circumstances       *circumstances // nil unless the plan is being compared
}

// A surveyor makes the first pass.
type surveyor struct {
	*checkedPlan
	secrets *collector

	seen               map[string]bool
	changeSections     map[string]bool // those that have been read
	total              int
	applyable          bool
	earlyFormat        bool // its format_version is 0.x
	sawMarkers         bool
	sawUnknown         bool             // a section that this version does not know holds something
	variables          map[string]value // nil once they are too large to hold
	sensitiveVariables map[string]bool
}

// survey checks a plan and hands its secrets to c.
func survey(s *stream, src Source, c *collector) (*checkedPlan, error) {
	return surveyWith(s, src, c, nil)
}

// surveyWith is survey that also fills in the plan's circumstances.
func surveyWith(s *stream, src Source, c *collector, around *circumstances) (*checkedPlan, error) {
	v := &surveyor{
		checkedPlan:        &checkedPlan{stream: s, src: src, listed: map[string]int{}, sensitiveOutputs: map[string]bool{}, circumstances: around},
		secrets:            c,
		seen:               map[string]bool{},
		changeSections:     map[string]bool{},
		variables:          map[string]value{},
		sensitiveVariables: map[string]bool{},
	}
	if err := s.pass(src, v.section); err != nil {
		return nil, err
	}
	if err := v.checkSections(); err != nil {
		return nil, err
	}
	if err := v.collectVariables(); err != nil {
		return nil, err
	}
	if c.Full() {
		return nil, overLimit("its sensitive values are over the limit of %d pieces", redact.MaxPieces)
	}
	// Reads and drift are enough to make a plan applyable, but may not be all that does.
	explained := v.hasChanges || (v.drifted || v.listed[sectionResources] > 0) && !v.sawUnknown
	v.caveats.Unexplained = v.applyable && !explained
	v.unmarked = beforeMarkers.MatchString(v.terraformVersion) || v.terraformVersion == "" && v.earlyFormat && !v.sawMarkers
	// A cancelled collector has left secrets out.
	return v.checkedPlan, s.ctx.Err()
}

func (v *surveyor) section(name string) error {
	s := v.stream
	if provesPlan(name) || name == "format_version" || name == "variables" || name == "values" {
		if v.seen[name] {
			return notAPlan("it has two sections named "+name, stepShow)
		}
		v.seen[name] = true
	}
	switch name {
	case sectionResources, sectionDrift, sectionOutputs, sectionActions, sectionDeferred, sectionDeferredActions, sectionChecks:
		if v.changeSections[name] {
			return notAPlan("it has two sections named "+name, stepShow)
		}
		v.changeSections[name] = true
		return s.changes(name, v.change)
	case "planned_values", "prior_state":
		return v.state()
	case "variables":
		return v.holdVariables()
	case "format_version", "terraform_version", "errored", "applyable", "complete", "configuration":
		member, err := s.value()
		if err != nil {
			return err
		}
		return v.wholeSection(name, member)
	case "relevant_attributes":
		if v.circumstances == nil || s.dec.PeekKind() != '[' {
			return s.skip()
		}
		return s.values(name, v.circumstances.addRelevant)
	}
	return v.unknownSection(name)
}

func (v *surveyor) unknownSection(name string) error {
	read := func(element value) error {
		v.sawUnknown = v.sawUnknown || element.isContainer() && !element.isEmpty()
		v.secrets.addUnknown(element)
		v.circumstances.addUnknownSection(name, element)
		return nil
	}
	if v.stream.dec.PeekKind() == '[' {
		return v.stream.values("", read)
	}
	whole, err := v.stream.value()
	if err != nil {
		return err
	}
	return read(whole)
}

func (v *surveyor) wholeSection(name string, member value) error {
	switch name {
	case "format_version":
		major, _, _ := strings.Cut(member.text(), ".")
		v.earlyFormat = major == "0"
		if major != "0" && major != "1" {
			return notAPlan("its format_version is not 0.x or 1.x", "upgrade planstore, or download plan.json and read it locally")
		}
	case "terraform_version":
		if version := member.text(); len(version) < 64 && versionPattern.MatchString(version) {
			v.terraformVersion = version
		}
	case "errored":
		v.caveats.Errored = member.isTrue()
	case "applyable":
		v.applyable = member.isTrue()
	case "complete":
		v.caveats.Partial = member.kind() == 'f'
	case "configuration":
		v.module(member.get("root_module"), nil, true)
		v.circumstances.addConfiguration(member)
	}
	return nil
}

func (v *surveyor) checkSections() error {
	isPlan := false
	for name := range v.seen {
		isPlan = isPlan || provesPlan(name)
	}
	switch {
	case !isPlan && v.seen["values"]:
		return errState()
	case !isPlan || !v.seen["format_version"]:
		return notAPlan("its JSON lacks a plan's format_version or sections", stepShow)
	}
	return nil
}

func (v *surveyor) change(c *change) error {
	v.secrets.addChange(c)
	v.sawMarkers = v.sawMarkers || c.beforeMark != nil || c.afterMark != nil
	switch {
	case c.action() == "":
		return nil
	case c.section == sectionDrift:
		v.drifted = v.drifted || c.drifted()
	case c.section != sectionChecks:
		v.hasChanges = v.hasChanges || c.action() != api.ActionRead || c.previous != "" || c.isDeferred()
	}
	v.listed[c.section]++
	v.total++
	if v.total > maxChanges {
		return overLimit("it is over the limit of %d changes", maxChanges)
	}
	return nil
}

// state reads planned_values, prior_state, or a module in either.
func (v *surveyor) state() error {
	const what = "planned_values or prior_state"
	s := v.stream
	return s.object(what, func(name string) error {
		switch name {
		case "values", "root_module":
			return v.state()
		case "child_modules":
			return s.each('[', what, v.state)
		case "resources":
			return s.values(what, func(resource value) error {
				if marks := resource.get("sensitive_values"); marks.mayHoldTrue() {
					v.secrets.addMarked(node{after: resource.get("values"), afterMark: marks})
				}
				return nil
			})
		case "outputs":
			return s.namedValues(what, func(name string, output value) error {
				if output.get("sensitive").isTrue() {
					v.sensitiveOutputs[name] = true
					v.secrets.addAll(output.get("value"))
				}
				return nil
			})
		}
		return s.skip()
	})
}

// module reads a module's configuration, given the arguments of its call.
func (v *surveyor) module(module, arguments value, isRoot bool) {
	for name, variable := range (node{before: module.get("variables"), after: arguments}).members {
		if !variable.before.get("sensitive").isTrue() {
			continue
		}
		v.secrets.addAll(variable.before.get("default"))
		v.secrets.addAll(variable.after.get("constant_value"))
		if isRoot {
			v.sensitiveVariables[name.name.text()] = true
		}
	}
	for name, output := range module.get("outputs").members {
		if !output.get("sensitive").isTrue() {
			continue
		}
		v.secrets.addAll(output.get("expression").get("constant_value"))
		if isRoot {
			v.sensitiveOutputs[name.text()] = true
		}
	}
	for _, call := range module.get("module_calls").members {
		v.module(call.get("module"), call.get("expressions"), false)
	}
}

func (v *surveyor) holdVariables() error {
	held := 0
	return v.stream.namedValues("variables", func(name string, variable value) error {
		v.circumstances.addVariable(name, variable)
		held += len(name) + len(variable)
		if held > maxHeldVariables {
			v.variables = nil
		} else {
			v.variables[name] = bytes.Clone(variable)
		}
		return nil
	})
}

func (v *surveyor) collectVariables() error {
	collect := func(name string, variable value) error {
		if v.sensitiveVariables[name] {
			v.secrets.addAll(variable.get("value"))
		}
		return nil
	}
	if v.variables != nil || len(v.sensitiveVariables) == 0 {
		for name, variable := range v.variables {
			_ = collect(name, variable)
		}
		return nil
	}
	return v.stream.pass(v.src, func(section string) error {
		if section != "variables" {
			return v.stream.skip()
		}
		if err := v.stream.namedValues(section, collect); err != nil {
			return err
		}
		return errEnough
	})
}

// eachChange reads the plan again and calls visit with each change in the given
// sections that does something.
func (p *checkedPlan) eachChange(visit func(*change) error, sections ...string) error {
	return p.read(p.changeReaders(visit, sections))
}

func (p *checkedPlan) changeReaders(visit func(*change) error, sections []string) map[string]func() error {
	listed := func(c *change) error {
		if c.action() == "" {
			return nil
		}
		// Older plans mark an output everywhere but in its change.
		if c.section == sectionOutputs && p.sensitiveOutputs[c.address] && !c.sensitive() {
			c.beforeMark, c.afterMark = value("true"), value("true")
		}
		return visit(c)
	}
	readers := map[string]func() error{}
	for _, section := range sections {
		if p.listed[section] > 0 {
			readers[section] = func() error { return p.stream.changes(section, listed) }
		}
	}
	return readers
}

// read makes a pass that ends once each reader has consumed its section.
func (p *checkedPlan) read(readers map[string]func() error) error {
	if len(readers) == 0 {
		return nil
	}
	return p.stream.pass(p.src, func(section string) error {
		reader, ok := readers[section]
		if !ok {
			return p.stream.skip()
		}
		delete(readers, section)
		err := reader()
		if err == nil && len(readers) == 0 {
			return errEnough
		}
		return err
	})
}
