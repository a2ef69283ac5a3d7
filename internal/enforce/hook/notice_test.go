package hook

import (
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/permit"
)

func TestANoticeIsInert(t *testing.T) {
	p := &permit.Pending{Summary: "-x <a href=\"y\">&\\074\x1b\u202e\x00\n" + strings.Repeat("z", 1000), Why: "<b>"}
	linux := noticeCommand("linux", p)
	if body := linux[len(linux)-1]; !strings.Contains(body, `-x &lt;a href="y"&gt;&amp;\\074    z`) || strings.Contains(body, "<") || len(body) > 400 {
		t.Errorf("the body is %q", body)
	}
	mac, plain := noticeCommand("darwin", p), noticeCommand("darwin", &permit.Pending{})
	if last := len(mac) - 1; !slices.Equal(mac[:last], plain[:last]) || mac[last][0] == '-' || !strings.Contains(mac[last], "<a href") {
		t.Errorf("the text is not just the script's last argument: %q", mac)
	}
}
