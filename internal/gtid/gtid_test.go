package gtid

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	uuidA = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	uuidB = "9f11fa47-71ca-11e1-9e33-c80aa9429562"
)

func TestParsePrintsTheCanonicalForm(t *testing.T) {
	for in, want := range map[string]string{
		"":                     "",
		uuidA + ":3:1-2:7-9:8": uuidA + ":1-3:7-9",
		"3E11FA47-71CA-11E1-9E33-C80AA9429562:1-5":     uuidA + ":1-5",
		uuidB + ":1,\n " + uuidA + ":2":                uuidA + ":2," + uuidB + ":1",
		uuidA + ":zed:4," + uuidA + ":1-2:Batch_1:5-6": uuidA + ":1-2:batch_1:5-6:zed:4",
		uuidA + ":only:1":                              uuidA + ":only:1",
		"1-2-30, 0-1-9,0-7-4":                          "0-1-9,1-2-30",
	} {
		set, err := Parse(in)
		if err != nil || set.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", in, set, err, want)
		}
	}
}

func TestParseRefusesWhatIsNoSet(t *testing.T) {
	for _, in := range []string{
		"latest", uuidA, uuidA + ":", uuidA + ":0", uuidA + ":5-3", uuidA + ":tag", uuidA + ":1-x",
		"0-1", "0-1-0", "4294967296-1-1", "0-1-5," + uuidA + ":1",
	} {
		if set, err := Parse(in); err == nil {
			t.Errorf("Parse(%q) = %q, want an error", in, set)
		}
	}
}

func TestParseOne(t *testing.T) {
	for _, in := range []string{uuidA + ":23", uuidA + ":tag:1", "3-77-1000"} {
		if g, err := ParseOne(in); err != nil || g.String() != in {
			t.Errorf("ParseOne(%q) = %v, %v", in, g, err)
		}
	}
	for _, in := range []string{"", uuidA + ":1-2", "0-1-1,1-1-1"} {
		if g, err := ParseOne(in); err == nil {
			t.Errorf("ParseOne(%q) = %v, want an error", in, g)
		}
	}
}

func TestMariaDBPositionFollowsTheLastAdd(t *testing.T) {
	var s Set
	s.Add(GTID{MariaDB, "0", 1, 9})
	s.Add(GTID{MariaDB, "0", 2, 4})
	if s.String() != "0-2-4" || !s.Contains(GTID{MariaDB, "0", 1, 3}) || s.Contains(GTID{MariaDB, "0", 1, 5}) {
		t.Errorf("set is %s", s)
	}
}

func TestSetAlgebraAgreesWithAMap(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 2))
	origins := []string{uuidA, uuidA + ":tag", uuidB}
	random := func() (Set, map[GTID]bool) {
		set, model := Set{}, map[GTID]bool{}
		for range rnd.IntN(40) {
			g := GTID{Flavour: MySQL, Origin: origins[rnd.IntN(3)], Seq: 1 + rnd.Uint64N(16)}
			set.Add(g)
			model[g] = true
		}
		return set, model
	}
	for range 500 {
		a, inA := random()
		b, inB := random()
		minus, union := a.Minus(b), a.Union(b)
		covers := true
		for _, origin := range origins {
			for seq := range uint64(18) {
				g := GTID{Flavour: MySQL, Origin: origin, Seq: seq}
				if a.Contains(g) != inA[g] || minus.Contains(g) != (inA[g] && !inB[g]) || union.Contains(g) != (inA[g] || inB[g]) {
					t.Fatalf("%s: a=%s b=%s minus=%s union=%s", g, a, b, minus, union)
				}
				covers = covers && (inA[g] || !inB[g])
			}
		}
		if a.Covers(b) != covers || a.Count() != uint64(len(inA)) {
			t.Fatalf("a=%s b=%s: Covers=%t Count=%d", a, b, a.Covers(b), a.Count())
		}
		if second, err := mysql.ParseMysqlGTIDSet(a.String()); err != nil || second.String() != a.String() {
			t.Fatalf("go-mysql reads %s as %v, %v", a, second, err)
		}
	}
}

// manyOrigins returns a set with n origins that have three transactions each.
func manyOrigins(t testing.TB, n int) Set {
	t.Helper()
	var parts []string
	for i := range n {
		parts = append(parts, fmt.Sprintf("%08x%s:1-3", i, uuidA[8:]))
	}
	set, err := Parse(strings.Join(parts, ","))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestClonesOfALargeSetChangeIndependently(t *testing.T) {
	set := manyOrigins(t, 100)
	var clones []Set
	var texts []string
	for i, origin := range set.Origins() {
		clones, texts = append(clones, set.Clone()), append(texts, set.String())
		set.Add(GTID{Flavour: MySQL, Origin: origin, Seq: 4})
		set.Add(GTID{Flavour: MySQL, Origin: uuidB, Seq: uint64(i + 1)})
	}
	for i, clone := range clones {
		if clone.String() != texts[i] || set.Minus(clone).Count() != uint64(2*(100-i)) {
			t.Fatalf("clone %d became %s", i, clone)
		}
	}
	if rest := set.Without(uuidB); rest.Count() != 400 || set.Count() != 500 {
		t.Errorf("without one origin it has %d of %d", rest.Count(), set.Count())
	}
}

func TestCloneAllocatesNoMoreForALargeSet(t *testing.T) {
	allocations := func(origins int) float64 {
		set := manyOrigins(t, origins)
		set.Add(GTID{Flavour: MySQL, Origin: uuidB, Seq: 1})
		return testing.AllocsPerRun(10, func() { set = set.Clone() })
	}
	if small, large := allocations(1), allocations(3000); large > small {
		t.Errorf("a clone takes %v allocations with 3,000 origins, and %v with one", large, small)
	}
}
