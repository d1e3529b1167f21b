package output

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/view"
)

// The formats of findings that programs read.

// writeFindingsJSON gives the subjects and each table a key after the findings. An
// empty list is never null.
func writeFindingsJSON(w *bytes.Buffer, c content) error {
	r := c.found
	all := members{
		{"schema", 1}, {"passed", r.Passed()}, {"command", r.Command}, {"tolerance", r.Tolerance},
		{"notes", r.Notes}, {"findings", r.Findings}, {"unjudged", r.Unjudged}, {r.Noun + "s", r.Subjects},
	}
	for _, same := range lists.GroupBy(r.Tables, func(t view.Table) string { return t.Name }) { // which make one list
		if name := same[0].Name; name != "" {
			all = append(all, member{name, lists.FlatMap(same, objects)})
		}
	}
	defer w.WriteByte('\n')
	return json.MarshalWrite(w, all, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// objects returns a table's lines, with the columns that have names.
func objects(t view.Table) []members {
	return lists.Map(t.Lines, func(line view.Line) (cells members) {
		for i, c := range t.Columns {
			if c.Name != "" {
				cells = append(cells, member{c.Name, line.Cells[i].Value})
			}
		}
		return cells
	})
}

// members are a JSON object that keeps its order.
type members []member

type member struct {
	name  string
	value any
}

func (all members) MarshalJSONTo(e *jsontext.Encoder) error {
	err := e.WriteToken(jsontext.BeginObject)
	for _, m := range all {
		err = cmp.Or(err, e.WriteToken(jsontext.String(m.name)), json.MarshalEncode(e, m.value))
	}
	return cmp.Or(err, e.WriteToken(jsontext.EndObject))
}

func spaced[T any](items []T) string { return strings.Trim(fmt.Sprint(items), "[]") }

// culprit names a finding by who is to blame, or else by its link or its file.
func culprit(f findings.Finding) string {
	who := lists.Joined(" ", strings.Join(f.Hosts, " "), lists.Prefixed("rank ", spaced(f.Ranks)))
	return cmp.Or(who, sides(f), f.Source)
}

// sides names the two ends of a bad link, as in "n1 n2 / n3", or nothing.
func sides(f findings.Finding) string {
	return strings.Join(lists.DistinctOf(f.Between, func(side []string) string { return strings.Join(side, " ") }), " / ")
}

// writeFindingsCSV writes a line for each finding, each subject, and whatever else was not judged.
func writeFindingsCSV(w *bytes.Buffer, c content) error {
	type line struct {
		record, between string
		findings.Subject
	}
	r := c.found
	var lines []line
	for _, f := range r.Findings {
		lines = append(lines, line{"finding", sides(f), findings.Subject{Verdict: f.Kind, Hosts: f.Hosts, Ranks: f.Ranks, Source: f.Source, Change: f.Change, Remark: f.Message}})
	}
	for _, s := range r.Subjects {
		lines = append(lines, line{r.Noun, "", s})
	}
	for _, o := range r.Unjudged {
		lines = append(lines, line{"unjudged", "", findings.Subject{Verdict: findings.Unjudged, Reason: o.Reason, Source: o.Source, Remark: o.Message}})
	}
	return writeLines(w, lines, line{}, func(s line) []field {
		return []field{
			{"record", s.record}, {"name", inert(s.Name)}, {"kind", string(s.Verdict)}, {"hosts", inert(strings.Join(s.Hosts, " "))}, {"ranks", spaced(s.Ranks)},
			{"source", inert(s.Source)}, {"change", lists.Optional(s.Change, units.Decimal, "")}, {"busbw_gbs", lists.Optional(s.BusBW, units.Decimal, "")}, {"message", inert(s.Remark)},
			{"reason", string(s.Reason)}, {"between", inert(s.between)},
		}
	})
}

// writeFindingsJUnit writes a failed case for each finding, a case for each subject
// that none stands for, a skipped one for whatever else was not judged, and one that carries the notes.
func writeFindingsJUnit(w *bytes.Buffer, c content) error {
	r, seen := c.found, map[string]int{}
	suite := junitSuite{Name: "yali-bench " + r.Command}
	add := func(name string, c junitCase) {
		if seen[name]++; seen[name] > 1 { // CI servers merge the cases of one name
			name = fmt.Sprintf("%s (%d)", name, seen[name])
		}
		c.Class, c.Name = "yali-bench."+r.Command, printable.Line(name)
		suite.Cases = append(suite.Cases, c)
	}
	for _, f := range r.Findings {
		add(lists.Joined(": ", culprit(f), string(f.Kind)), junitCase{Failure: &junitMessage{printable.Line(f.Message)}})
	}
	for _, s := range r.Subjects {
		c := junitCase{Output: printable.Line(lists.Joined("; ", view.Change(s.Change).Text, s.Remark))}
		if s.Verdict == findings.Unjudged {
			c.Skipped = &junitMessage{"not judged: " + s.Why()}
		}
		if !s.Failed() {
			add(s.Name, c)
		}
	}
	for _, o := range r.Unjudged {
		add(lists.Joined(": ", "not judged", o.Source), junitCase{Skipped: &junitMessage{printable.Line(o.Message)}})
	}
	add("notes", junitCase{Output: strings.Join(lists.DistinctOf(append([]string{r.Rule}, r.Notes...), printable.Line), "\n")})
	return suite.write(w)
}

func writeFindingsGauges(w *bytes.Buffer, c content) error {
	r := c.found
	var blamed, links, failed, skipped, changes, bandwidths []series
	for _, f := range r.Findings {
		if f.Between != nil {
			links = append(links, series{labels([]field{{"between", sides(f)}, {"kind", string(f.Kind)}}), 1})
		}
		for _, host := range f.Hosts {
			blamed = append(blamed, series{labels([]field{{"host", host}, {"kind", string(f.Kind)}}), 1})
		}
	}
	for _, s := range r.Subjects {
		name := labels([]field{{r.Noun, s.Name}})
		if s.Verdict != findings.Unjudged {
			failed = append(failed, series{name, oneIf(s.Failed())})
		} else {
			skipped = append(skipped, series{labels([]field{{r.Noun, s.Name}, {"reason", string(s.Reason)}}), 1})
		}
		if s.Change != nil {
			changes = append(changes, series{name, *s.Change})
		}
		if s.BusBW != nil {
			bandwidths = append(bandwidths, series{name, 1e9 * *s.BusBW})
		}
	}
	writeGauge(w, r.Command+"_passed", passedHelp, series{"", oneIf(r.Passed())})
	writeGauge(w, r.Command+"_findings", "How many findings there are.", series{"", float64(len(r.Findings))})
	writeGauge(w, r.Command+"_blamed", "1 for a host that a finding blames.", blamed...)
	writeGauge(w, r.Command+"_bad_link", "1 for a link that a finding is about; neither end is blamed.", links...)
	writeUnjudgedGauge(w, r.Command, r.Omitted())
	writeGauge(w, r.Command+"_skipped", "1 if the "+r.Noun+" was not judged.", skipped...)
	writeGauge(w, r.Command+"_failed", "1 if the "+r.Noun+" failed.", failed...)
	writeGauge(w, r.Command+"_change_ratio", "Change against the usual time; 0.1 is 10% slower.", changes...)
	writeGauge(w, r.Command+"_busbw_bytes_per_second", "Bus bandwidth.", bandwidths...)
	return nil
}

func writeUnjudgedGauge(w *bytes.Buffer, command string, all findings.Omissions) {
	name := func(o findings.Omission) string {
		return labels([]field{{"what", o.Noun}, {"reason", string(o.Reason)}})
	}
	counts := lists.Map(lists.GroupBy(all, name), func(same []findings.Omission) series {
		return series{name(same[0]), float64(findings.Omissions(same).Count())}
	})
	writeGauge(w, command+"_unjudged", "How many things were not judged, and why.", counts...)
}

func writeBlamed(w *bytes.Buffer, c content) error {
	for _, host := range c.found.Blamed() {
		fmt.Fprintln(w, printable.Line(host))
	}
	return nil
}
