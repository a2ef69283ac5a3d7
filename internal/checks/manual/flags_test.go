package manual

import (
	"regexp"
	"strings"
	"testing"
)

var (
	// commandLine ends where the code span, the line or the command does.
	commandLine = regexp.MustCompile("(?m)(?:^|[`(]|\\$ |; |&& |do |=\\S+ )((?:cainctl|cainnode) [^`\n|;&#)]*)")
	commandWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
	longFlag    = regexp.MustCompile(`^--[a-z][a-z-]*`)
)

// The lists in testdata/surface are compared with the programs by other tests.
func TestCommandLinesHaveOnlyRealFlags(t *testing.T) {
	surface := "\n" + read(t, root+"testdata/surface/cainctl.txt") + read(t, root+"testdata/surface/cainnode.txt")
	known := func(command, flag string) bool {
		if strings.Contains(surface, "\n"+command+" "+flag+" ") {
			return true
		}
		for i, letter := range command {
			if letter == ' ' && strings.Contains(surface, "\n"+command[:i]+" "+flag+" is inherited\n") {
				return true
			}
		}
		return flag == "--help" || flag == "--version"
	}
	checked := 0
	for _, page := range files(t, ".md") {
		for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(read(t, page), "\\\n", ""), -1) {
			line, _, _ := strings.Cut(match[1], " -- ")
			words := strings.Fields(line)
			command := words[0]
			for _, word := range words[1:] {
				if commandWord.MatchString(word) && strings.Contains(surface, "\n"+command+" "+word+"\n") {
					command += " " + word
				}
			}
			for _, word := range words[1:] {
				if flag := longFlag.FindString(word); flag != "" {
					if checked++; !known(command, flag) {
						t.Errorf("%s: %s has no flag %s, in: %s", page, command, flag, line)
					}
				}
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no flags")
	}
}
