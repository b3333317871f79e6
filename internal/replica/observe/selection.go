package observe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/replica/store"
)

// selectionDifferences says how the members' selections differ from the leader's, as the end of a warning.
func selectionDifferences(view store.View) string {
	ids := view.MemberIDs()
	if len(ids) == 0 {
		return ""
	}
	base := view.Members[cmp.Or(view.Leader, ids[0])]
	var text strings.Builder
	for _, id := range ids {
		other := view.Members[id]
		if other.Selection == "" || base.Selection == "" { // of an earlier release
			continue
		}
		for _, pair := range [][2]store.Member{{base, other}, {other, base}} {
			if only := onlyIn(pair[0].Selects, pair[1].Selects); only != "" {
				fmt.Fprintf(&text, "; %s has %s, and %s has not", pair[0].Node, only, pair[1].Node)
			}
		}
	}
	return text.String()
}

func digest(selects string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(selects))) }

// onlyIn names the first few lines of a that b lacks.
func onlyIn(a, b string) string {
	const most = 5
	others := strings.Split(b, "\n")
	slices.Sort(others)
	only := slices.DeleteFunc(strings.Split(a, "\n"), func(line string) bool {
		_, shared := slices.BinarySearch(others, line)
		return shared
	})
	if len(only) > most {
		only = append(only[:most], fmt.Sprintf("%d more", len(only)-most))
	}
	return strings.Join(only, ", ")
}
