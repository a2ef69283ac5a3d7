package assess

import (
	"encoding/json"
	"strings"
	"testing"
)

const sampleKeyLine = "hunter2hunter2hunter2hunter2hunter2hunter2AAAA"

// summaries maps a line to its summary. An empty one means the line itself.
var summaries = map[string]string{
	"DB_PASSWORD=hunter2 make":                                                    "DB_PASSWORD=*** make",
	"export API_KEY='hunter2; x y'":                                               "export API_KEY='***'",
	"PASSWORD='a;hunter2' python job.py":                                          "PASSWORD='***' python job.py",
	"frobnicate --password hunter2 x":                                             "frobnicate --password *** x",
	"frobnicate --token=hunter2":                                                  "frobnicate --token=***",
	"pytest --password hunter2":                                                   "pytest --password ***",
	"curl -H 'Authorization: Bearer hunter2' example.com":                         "curl -H 'Authorization: Bearer ***' example.com",
	`curl -H "X-Api-Key: hunter2" example.com`:                                    `curl -H "X-Api-Key: ***" example.com`,
	"curl -u ada:hunter2 example.com":                                             "curl -u ada:*** example.com",
	"git clone https://ada:hunter2@example.com/r":                                 "git clone https://ada:***@example.com/r",
	"curl 'https://example.com/a?token=hunter2&b=1'":                              "curl 'https://example.com/a?token=***&b=1'",
	`curl -d '{"password": "a hunter2", "n": 1}' example.com`:                     `curl -d '{"password": "***", "n": 1}' example.com`,
	`curl -d "{\"secret\":\"hunter2\"}" example.com`:                              `curl -d "{\"secret\":\"***\"}" example.com`,
	"ask cain_" + strings.Repeat("hunter2", 14) + " cain_http_5xx_requests_total": "ask *** cain_http_5xx_requests_total",
	"ask -kcain_" + strings.Repeat("hunter2", 14):                                 "ask ***",
	"mysql -uroot -phunter2 db":                                                   "mysql -uroot -p*** db",
	"touch ghp_hunter2hunter2hunter2.txt":                                         "touch ***",
	"curl example.com/ghp_hunter2hunter2hunter2/x":                                "curl example.com/***/x",
	"aws configure set aws_secret_access_key hunter2":                             "aws configure set aws_secret_access_key ***",
	"cat > k <<E\n-----BEGIN PRIVATE KEY-----\n" + sampleKeyLine + "\nAb==\n-----END PRIVATE KEY-----\nE": "cat > k <<E\n-----BEGIN PRIVATE KEY-----\n***\n***\n-----END PRIVATE KEY-----\nE",

	// Code stays visible, and so does what it changes.
	"git --namespace a_token push":             "",
	"rm -r a_token /etc":                       "",
	"python -X a_token job.py":                 "",
	"echo login; mkdir -p a":                   "",
	`PASSWORD="hunter2$(rm -rf x)hunter2" ls`:  `PASSWORD="***$(rm -rf x)***" ls`,
	"TOKEN=`rm x` ls":                          "",
	"TOKEN= rm x":                              "",
	"TOKEN=hunter2;rm x":                       "TOKEN=***;rm x",
	`echo "token='"; rm x; echo "'"`:           "",
	`sh -c "echo 'token=\"'; rm x; echo '\"'"`: "",
	"token='rm -rf x'; $token":                 "",
	"eval --token 'hunter; rm x'":              "eval --token '***; rm x'",
	"python -c 'token=os.remove(1)'":           "",
	"echo '-----BEGIN PRIVATE KEY-----'\nrm x\necho '-----END PRIVATE KEY-----'": "",
	"grep -rn token . && git log --author=ada && mkdir -p a":                     "",
}

func TestSummaries(t *testing.T) {
	for line, want := range summaries {
		if want == "" {
			want = line
		}
		a := assessLine(line)
		if a.Summary != want || a.SummaryMasked != (want != line) || a.SummaryCut {
			t.Errorf("%s\n got %s\nwant %s", line, a.Summary, want)
		}
		if encoded, _ := json.Marshal(assessLine("ls; " + line)); strings.Contains(string(encoded), "hunter2") {
			t.Errorf("the credential is in %s", encoded)
		}
	}
}

func TestSummaryIsCutSafely(t *testing.T) {
	for pad := 980; pad < 1030; pad++ {
		a := assessLine("echo " + strings.Repeat("x", pad) + " é ghp_hunter2hunter2hunter2 " + strings.Repeat("é", 50))
		if !a.SummaryCut || len(a.Summary) > 1024 || strings.Contains(a.Summary, "ghp") || strings.ContainsRune(a.Summary, '\uFFFD') {
			t.Fatalf("after %d bytes: ...%q", pad, a.Summary[970:])
		}
	}
}
