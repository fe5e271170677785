package cli

import (
	"fmt"
	"strings"

	"github.com/planstore/planstore/pkg/client"
)

const (
	// maxMarkdown leaves room in the 65,536 characters of a GitHub comment.
	maxMarkdown = 60_000
	// maxMarkdownText is the length at which a name or a value is cut.
	maxMarkdownText = 300
)

// planMarkdown words a plan for a pull-request comment. If the attributes do
// not all fit, those of the last resources are left out, and then resources.
func planMarkdown(ref client.Ref, summary client.Summary, changes *client.Changes) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", codeSpan(ref.Namespace+"/"+ref.Layer))
	if summary.Errored {
		b.WriteString("> **" + erroredWarning + "**\n\n")
	}
	fmt.Fprintf(&b, "**%s** Run %s, attempt %d.\n", describeTotals(summary), codeSpan(ref.Run), summary.Attempt)

	sections := planSections(summary, changes)
	spare := maxMarkdown - b.Len() // for attributes, once every item has its line
	for _, section := range sections {
		for _, item := range section.items {
			spare -= len(itemMarkdown(item))
		}
	}
	var itemsLeft, attributesLeft int64
	for _, section := range sections {
		heading := "\n"
		if section.title != "" {
			heading = "\n#### " + section.title + "\n\n"
		}
		for _, item := range section.items {
			line := heading + itemMarkdown(item)
			if itemsLeft > 0 || spare < 0 && b.Len()+len(line) > maxMarkdown {
				itemsLeft++
				attributesLeft += int64(len(item.attributes))
				continue
			}
			b.WriteString(line)
			heading = ""
			for _, attribute := range item.attributes {
				if line := attributeMarkdown(viewOf(attribute)); attributesLeft == 0 && len(line) <= spare {
					b.WriteString(line)
					spare -= len(line)
				} else {
					attributesLeft++
				}
			}
		}
	}

	var left []string
	if itemsLeft > 0 {
		left = append(left, countOf(itemsLeft, "more change"))
	}
	if attributesLeft > 0 {
		left = append(left, countOf(attributesLeft, "attribute"))
	}
	if len(left) > 0 {
		fmt.Fprintf(&b, "\nLeft out for length: %s. See them with %s.\n", strings.Join(left, " and "), codeSpan("planstore show --changes "+ref.String()))
	}
	return b.String()
}

func itemMarkdown(item changeItem) string {
	verb := "**" + item.verb + "**"
	if item.symbol == "?" {
		verb = codeSpan(item.verb) // the plan's own words
	}
	line := "- " + verb + " " + codeSpan(item.address)
	if item.note != "" {
		line += " (" + codeSpan(item.note) + ")"
	}
	return line + "\n"
}

func attributeMarkdown(v attributeView) string {
	line := "  - " + codeSpan(v.path) + ": "
	switch {
	case v.before == "":
		line += codeSpan(v.after)
	case v.after == "":
		line += codeSpan(v.before) + " → none"
	default:
		line += codeSpan(v.before) + " → " + codeSpan(v.after)
	}
	if v.forcesReplacement {
		line += " **forces replacement**"
	}
	return line + "\n"
}

// codeSpan quotes text so that nothing in it is markup. Backslashes would not
// do: GitHub links @names, #numbers and URLs anywhere but in code.
func codeSpan(text string) string {
	text = printable(shorten(text, maxMarkdownText))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
