package record

import (
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

func TestADirectDisconnectCutsShortOnlyOneThatItsLeaderHasSeen(t *testing.T) {
	endless := Control{}.Next(time.Unix(10, 0))
	endless.Disconnect = &api.Disconnect{By: "endless", Since: time.Unix(10, 0)}
	stored := endless.Next(time.Unix(15, 0)) // another kind of order follows it in etcd
	short := &api.Disconnect{By: "short", Since: time.Unix(20, 0), Until: new(time.Unix(30, 0))}
	for want, seen := range map[string]Control{"endless": {Rev: 1}, "short": endless} {
		direct := seen.Direct(short.Since, short)
		for _, got := range []Control{stored.Newer(direct), direct.Newer(stored)} {
			if got.Disconnect.By != want || got.Rev <= direct.Rev {
				t.Errorf("%s holds at revision %d, want %s", got.Disconnect.By, got.Rev, want)
			}
		}
	}
}
