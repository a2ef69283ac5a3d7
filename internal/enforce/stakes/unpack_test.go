package stakes

import (
	"strings"
	"testing"
)

func TestPatchesAndArchivesAreRead(t *testing.T) {
	p := newRepository(t, `git init -q; mkdir src .claude; for f in src/a src/b .claude/settings.json; do echo 1 >$f; done; git add .; git commit -qm first
git archive -o all.tar HEAD; git archive -o src.tgz HEAD src; git archive -o src.zip HEAD src; git archive -o all.zip HEAD
git archive --prefix=top/ -o top.tar HEAD
echo 2 >src/b; git diff >b.patch; git checkout -q src/b
echo 2 >.claude/settings.json; git diff >settings.patch; git checkout -q .claude
git mv .claude/settings.json old; git diff --cached -M >rename.patch; git mv old .claude/settings.json
ln -s .claude way; tar cf link.tar way way/settings.json; rm way
echo 2 >src/a; echo text >bad.tar; mkfifo pipe`)
	measure := func(line string) string {
		loss := p.Line(t.Context(), strings.ReplaceAll(line, `\n`, "\n")).Loss
		if loss != nil && loss.Partial {
			return "unread"
		}
		return brief(loss)
	}
	eachCase(t, `
git apply b.patch => 1/0
git apply -R --index <b.patch => 1/0
cd src && git apply ../b.patch => 1/0
git apply b.patch && git apply -R b.patch => 1/0
git apply <<'EOF'\n--- a/src/a\n+++ b/src/a\n@@ -1 +1 @@\n-2\n+3\nEOF => 1/1
git apply --check settings.patch => 0/0
git apply b.patch settings.patch => settings
git apply rename.patch => settings
git apply -p2 --directory=.codex <<'EOF'\n--- /dev/null\n+++ b/x/hooks.json\n@@ -0,0 +1 @@\n+3\nEOF => settings
cp settings.patch b.patch && git apply b.patch => unread
cat settings.patch | git apply => unread
git apply pipe => unread
git apply absent.patch => 0/0
./make-patch && git apply absent.patch => unread
tar xzf src.tgz => 2/1
tar xfz src.tgz && rm src.tgz => 3/2
tar -xf src.tgz -C src => 0/0
tar -xf src.tgz -C src --strip-components=1 => 2/1
tar -xf top.tar --strip-components 1 => settings
tar xf all.tar => settings
tar xf link.tar => unread
tar xf bad.tar => unread
tar xf src.tgz --transform s,src,.claude, => unread
curl -o src.tgz https://example.com/a && tar xf src.tgz => unread
unzip -oq src.zip => 2/1
unzip all.zip -d new => settings
unzip -o all.zip => settings
`, measure)
}
