package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Facts are digests of what decides an apply besides its changes. Each stands
// under the sentence that says that it differs.
type facts map[string]digest

// add folds one more digest into a fact, in whatever order they come.
func (f facts) add(sentence string, d digest) {
	sum, carry := f[sentence], 0
	for i := range sum {
		carry += int(sum[i]) + int(d[i])
		sum[i] = byte(carry)
		carry >>= 8
	}
	f[sentence] = sum
}

// against returns the sentences of the facts that differ, or that only one has.
func (f facts) against(other facts) (sentences []string) {
	all := maps.Clone(f)
	maps.Copy(all, other)
	for sentence := range all {
		if f[sentence] != other[sentence] {
			sentences = append(sentences, sentence)
		}
	}
	slices.Sort(sentences)
	return sentences
}

// code quotes a name in a reason.
func code(name string) string {
	const longest = 300
	if len(name) > longest {
		name = name[:longest] + ellipsis
	}
	return "`" + strings.ToValidUTF8(strings.ReplaceAll(name, "`", "'"), "") + "`"
}

func variableDiffers(name string) string { return "the variable " + code(name) + " differs" }

// maxFacts bounds the variables, and the attributes that changes refer to.
const maxFacts = 100_000

// Circumstances are what a plan.json says that an apply depends on, besides the
// changes. Its methods do nothing on nil, which is what other views pass.
type circumstances struct {
	hasher *effectHasher
	facts  facts
	// configuration is vaguer than the files in plan.bin, and is named only if they agree.
	configuration digest

	// relevant has, by resource, the paths that the changes were computed from.
	relevant map[string][]value
	// provisioned has the resources, as TYPE.NAME, whose provisioners may use a data source.
	provisioned map[string]bool
	// inputs has the values at the relevant paths, and data those of whole data
	// sources, by unmasked address.
	inputs, data facts
	count        int

	hasUnknown, provisions bool
}

func newCircumstances(h *effectHasher) *circumstances {
	return &circumstances{hasher: h, facts: facts{}, relevant: map[string][]value{}, provisioned: map[string]bool{}, inputs: facts{}, data: facts{}}
}

// admit counts one more thing to hold, and reports whether there is room for it.
func (c *circumstances) admit() bool {
	if c == nil {
		return false
	}
	c.count++
	return c.count <= maxFacts
}

func (c *circumstances) addVariable(name string, variable value) {
	if c.admit() {
		c.facts.add(variableDiffers(name), c.hasher.digest(node{after: variable.get("value")}))
	}
}

func (c *circumstances) addUnknownSection(name string, element value) {
	if element.isContainer() && !element.isEmpty() && c.admit() {
		c.hasher.firm.field(name)
		c.facts.add("a section of `plan.json` that this version does not know differs", c.hasher.digest(node{after: element}))
	}
}

func (c *circumstances) addConfiguration(configuration value) {
	if c == nil {
		return
	}
	for name, provider := range configuration.get("provider_config").members {
		if c.admit() {
			c.facts.add("the settings of the provider "+code(name.text())+" differ", c.hasher.digest(node{after: provider}))
		}
	}
	root := configuration.get("root_module")
	c.configuration = c.hasher.digest(node{after: root})
	c.findProvisioners(root, true)
}

func (c *circumstances) findProvisioners(module value, isRoot bool) {
	for resource := range module.get("resources").elements {
		if mayUseData(resource.get("provisioners"), isRoot) && c.admit() {
			c.provisioned[resource.get("type").text()+"."+resource.get("name").text()] = true
		}
	}
	for _, call := range module.get("module_calls").members {
		c.findProvisioners(call.get("module"), false)
	}
}

// mayUseData reports whether some expressions refer to a data source, or to
// something whose own references the plan does not give.
func mayUseData(expressions value, isRoot bool) bool {
	for s, child := range (node{after: expressions}).children {
		if !s.name.is("references") {
			if mayUseData(child.after, isRoot) {
				return true
			}
			continue
		}
		for reference := range child.after.elements {
			kind, _, _ := strings.Cut(reference.text(), ".")
			if kind == "data" || kind == "local" || kind == "module" || kind == "each" || kind == "var" && !isRoot {
				return true
			}
		}
	}
	return false
}

func (c *circumstances) addRelevant(reference value) error {
	path := reference.get("attribute")
	if c.admit() {
		if len(path) > maxPath {
			path = nil // the whole resource stands for it
		}
		resource := reference.get("resource").text()
		c.relevant[resource] = append(c.relevant[resource], slices.Clone(path))
	}
	return nil
}

func (c *circumstances) addChange(ch *change) {
	c.hasUnknown = c.hasUnknown || ch.unknown.mayHoldTrue()
	c.provisions = c.provisions || ch.actions != "update" && ch.actions != "no-op" && c.provisioned[ch.resource]
}

func (c *circumstances) needsState() bool { return len(c.relevant)+len(c.provisioned) > 0 }

// readState reads prior_state, or a module in it. An apply computes unknown
// values and provisioners' commands from what is there.
func (c *circumstances) readState(s *stream) error {
	const what = "prior_state"
	return s.object(what, func(name string) error {
		switch name {
		case "values", "root_module":
			return c.readState(s)
		case "child_modules":
			return s.each('[', what, func() error { return c.readState(s) })
		case "resources":
			return s.values(what, c.addResource)
		}
		return s.skip()
	})
}

func (c *circumstances) addResource(resource value) error {
	h := c.hasher
	address := resource.get("address").text()
	paths := c.relevant[address]
	// A reference with a computed index names all of a resource's instances.
	if key := instanceKey(resource.get("index"), address); key > 0 {
		paths = slices.Concat(paths, c.relevant[address[:key]])
	}
	for _, path := range paths {
		if input := follow(resource.get("values"), path); input.isContainer() {
			h.timeless(h.firm, nil, input)
		} else {
			h.scalar(h.firm, input)
		}
		c.inputs.add(address, h.firm.sum())
	}
	if len(c.provisioned) > 0 && resource.get("mode").is("data") && c.admit() {
		h.timeless(h.firm, nil, resource.get("values"))
		c.data.add(address, h.firm.sum())
	}
	return h.ctx.Err()
}

// instanceKey returns where the last key of an address starts, if it has an index.
func instanceKey(index value, address string) int {
	switch index.kind() {
	case '"':
		return strings.LastIndex(address, `["`)
	case '0':
		return strings.LastIndex(address, "[")
	}
	return -1
}

// follow returns what lies at a path in v, or as far along it as there is something.
func follow(v, path value) value {
	for element := range path.elements {
		s := step{name: element}
		if index, err := strconv.Atoi(string(element)); err == nil {
			s = step{index: index}
		}
		next := s.into(v)
		if next == nil {
			break
		}
		v = next
	}
	return v
}
