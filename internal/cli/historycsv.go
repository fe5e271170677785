package cli

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func (c *console) printHistoryCSV(items []historyItem) {
	out := csv.NewWriter(c.out)
	writeRow := func(item historyItem, text func(csvField) string) {
		var row []string
		for _, field := range item.fields() {
			row = append(row, spreadsheetText(text(field)))
		}
		_ = out.Write(row) // Error reports it
	}
	writeRow(historyItem{}, func(f csvField) string { return f.heading })
	for _, item := range items {
		writeRow(item, func(f csvField) string { return f.value })
	}
	out.Flush()
	c.err = out.Error()
}

type csvField struct{ heading, value string }

// fields leaves empty what is not known, where a zero would say that nothing changed.
func (item historyItem) fields() []csvField {
	record := item.record()
	var plan string
	if item.Plan != nil {
		plan = sourceName(*item.Plan)
	}
	fields := []csvField{
		{"time", item.Time.UTC().Format(time.RFC3339)},
		{"namespace", item.Namespace}, {"layer", item.Layer}, {"run", item.Run}, {"attempt", strconv.Itoa(item.Attempt)},
		{"action", string(item.Action)}, {"state", string(item.State)},
		{"inferred", strconv.FormatBool(item.Inferred)}, {"speculative", strconv.FormatBool(record.Speculative)},
		{"plan", plan},
	}
	fields = append(fields, item.countFields()...)
	return append(fields, []csvField{
		{"commit", record.Commit}, {"branch", record.Branch}, {"url", record.URL},
		{"by", record.By}, {"actor", record.Actor}, {"repository", record.Repository},
		{"approvedBy", strings.Join(item.ApprovedBy, ", ")}, {"error", item.Error},
	}...)
}

func (item historyItem) countFields() []csvField {
	headings := []string{"add", "change", "destroy", "import", "forget", "move", "invoke", "hasChanges", "errored"}
	values := make([]string, len(headings))
	if n := item.Counts; n != nil {
		values = nil
		for _, count := range []int{n.Add, n.Change, n.Destroy, n.Import, n.Forget, n.Move, n.Invoke} {
			values = append(values, strconv.Itoa(count))
		}
		values = append(values, strconv.FormatBool(item.HasChanges), strconv.FormatBool(item.Errored))
	}
	fields := make([]csvField, len(headings))
	for i := range fields {
		fields[i] = csvField{headings[i], values[i]}
	}
	return fields
}

// formulaStart matches a sign that would begin a formula. Where the decimal sign
// is a comma, a spreadsheet starts a cell after every semicolon, quoted or not.
var formulaStart = regexp.MustCompile(`((?:^|;)[\pZ"]*)([-=+@＝＋－＠])`)

// spreadsheetText keeps a cell on one line, and puts an apostrophe before what could run as a formula.
func spreadsheetText(text string) string {
	return formulaStart.ReplaceAllString(printable(text), "$1'$2")
}
