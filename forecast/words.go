package forecast

import (
	"fmt"
	"strings"
)

// describe is empty if s is nil or nothing was found to be at stake.
func (s *Stakes) describe() string {
	if s == nil {
		return ""
	}
	var clauses []string
	if s.Loss != nil {
		clauses = s.Loss.clauses(s.RestorePoint != "")
	}
	switch s.Push {
	case PushBranch:
		clauses = append(clauses, "pushes to a branch other than the default one")
	case PushDefaultBranch:
		clauses = append(clauses, "pushes to the default branch")
	case PushUnknownRemote:
		clauses = append(clauses, "pushes to an unknown remote")
	}
	return strings.Join(clauses, "; ")
}

func (l *Loss) clauses(hasRestorePoint bool) (clauses []string) {
	if l.Partial {
		return []string{"not all that it changes could be measured, and that may include the settings that install the hook"}
	}
	if l.Files > 0 {
		clauses = append(clauses, "overwrites or deletes "+counted(l.Files, "file", "files")+", "+l.uniqueness())
	}
	if l.Commits > 0 {
		clauses = append(clauses, "drops "+counted(l.Commits, "commit or stash", "commits or stashes"))
	}
	switch unsaved := l.UnsavedFiles + l.UnsavedCommits; {
	case l.UniqueFiles+l.Commits == 0:
	case !hasRestorePoint:
		clauses = append(clauses, "there is no restore point")
	case unsaved > 0:
		clauses = append(clauses, fmt.Sprintf("the restore point lacks %d of them", unsaved))
	default:
		clauses = append(clauses, "a restore point can undo that")
	}
	if l.Settings {
		clauses = append(clauses, "changes the settings that install the hook")
	}
	return clauses
}

func (l *Loss) uniqueness() string {
	switch {
	case l.UniqueFiles == 0:
		return "which git can bring back"
	case l.Files == 1:
		return "which exists nowhere else"
	}
	return counted(l.UniqueFiles, "of which exists", "of which exist") + " nowhere else"
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// DescribeStakes says what an action with these hazards puts at stake, as in "overwrites or deletes 214 files, 3 of which
// exist nowhere else", or that the work which it discards was not measured. s may be nil. The text is empty if there is
// nothing to say. It quotes nothing, so it is safe to print.
func DescribeStakes(hazards []Hazard, s *Stakes) string {
	words := s.describe()
	if a := (Assessment{Hazards: hazards}); !a.discardsWork() || s != nil && s.Loss != nil {
		return words
	}
	return strings.TrimSuffix("what it would discard was not measured; "+words, "; ")
}

// DescribeHazards lists hazards with their extents, as in "destroys-data (all), publishes (one)".
func DescribeHazards(hazards []Hazard) string {
	names := make([]string, len(hazards))
	for i, h := range hazards {
		names[i] = fmt.Sprintf("%s (%s)", h.Name, h.Extent)
	}
	return strings.Join(names, ", ")
}
