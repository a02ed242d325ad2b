package audit

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// WriteJSONLines writes one JSON object a line.
func WriteJSONLines(w io.Writer, records []Record) error {
	buffered := bufio.NewWriter(w)
	// Some tools take U+2028 and U+2029 for line ends.
	encoder := jsontext.NewEncoder(buffered, jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true))
	for i := range records {
		if err := json.MarshalEncode(encoder, &records[i]); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// CSVHeader is the line that goes before the first WriteCSV.
const CSVHeader = "id,time,site,request_id,event,user,door,connection,client,ip,tool,tiers,target,outcome,reason,duration,change_id,detail,count,returned,returned_count\n"

// WriteCSV writes one row a record, in which a spreadsheet finds no formula.
func WriteCSV(w io.Writer, records []Record) error {
	table := csv.NewWriter(w)
	for i := range records {
		r := &records[i]
		row := []string{
			r.ID, r.Time.UTC().Format(time.RFC3339Nano), r.Site, r.RequestID, r.Event, r.User, r.Door, r.Connection, r.Client, r.IP,
			r.Tool, strings.Join(r.Tiers, " "), r.Target, r.Outcome, r.Reason, strconv.FormatFloat(r.Duration.Seconds(), 'f', -1, 64),
			r.Change, r.Detail, strconv.Itoa(r.events()), string(r.Returned), strconv.Itoa(r.ReturnedCount),
		}
		for i, cell := range row {
			row[i] = inert(cell)
		}
		if err := table.Write(row); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// inert puts an apostrophe before whatever would start a formula. That can also be inside the cell:
// in many locales a spreadsheet splits at semicolons, tabs and line ends, whatever the quotes say.
func inert(cell string) string {
	const starters = "=+-@＝＋－＠"
	if !strings.ContainsAny(cell, starters) {
		return cell
	}
	var safe strings.Builder
	atStart := true
	for _, r := range cell {
		if atStart && strings.ContainsRune(starters, r) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(r)
		atStart = r == ';' || unicode.IsControl(r) || atStart && (r == '"' || unicode.IsSpace(r))
	}
	return safe.String()
}
