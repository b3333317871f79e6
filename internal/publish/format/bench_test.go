package format

import (
	"math"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// BenchmarkUpdate writes the update of a row of five mixed columns in each format.
func BenchmarkUpdate(b *testing.B) {
	orders := &row.Table{DB: "shop", Name: "orders", Key: []int{0}, Columns: []row.Column{
		{Name: "id", Type: row.TypeBigInt},
		{Name: "total", Type: row.TypeDecimal, Scale: 2},
		{Name: "rating", Type: row.TypeDouble},
		{Name: "placed", Type: row.TypeDateTime, Scale: 3},
		{Name: "status", Type: row.TypeVarChar},
	}}
	image := func(status string) []row.Value {
		return []row.Value{
			{Kind: row.Int, Num: 1234567},
			{Kind: row.Decimal, Bytes: []byte("19.90")},
			{Kind: row.Float64, Num: math.Float64bits(4.7)},
			day(row.DateTime, 2026, 12, 25),
			{Kind: row.Text, Bytes: []byte(status)},
		}
	}
	before, after := image("new"), image("paid")
	m := meta
	m.Origin = &Origin{File: "binlog.000002"}
	for name, encoder := range map[string]Encoder{"binlogd": Binlogd{}, "debezium": debezium} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			table := encoder.Table(orders)
			out := make([]byte, 0, 4096)
			for b.Loop() {
				if _, err := table.AppendRow(out, m, row.Update, before, after); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
