package authority

import "fmt"

// Lists numbers the distinct lists of classes and of patterns in one mission, so that a list that
// many delegations inherit is kept once. The contract's classes are 1, and its scope is 2.
type Lists struct {
	all    []*list
	number map[listKey]int
}

// NewLists starts with a contract's lists.
func NewLists(contract *Permissions) *Lists {
	return &Lists{[]*list{contract.classes, contract.scope}, map[listKey]int{contract.classes.key: 1, contract.scope.key: 2}}
}

func (ls *Lists) add(l *list) int {
	if ls.number[l.key] == 0 {
		ls.all = append(ls.all, l)
		ls.number[l.key] = len(ls.all)
	}
	return ls.number[l.key]
}

// Add numbers a delegation's lists, and returns its permissions as a snapshot stores them.
func (ls *Lists) Add(r *Permissions) *Permissions {
	return &Permissions{ClassesAt: ls.add(r.classes), ScopeAt: ls.add(r.scope)}
}

// Added returns the lists from number 3 on.
func (ls *Lists) Added() (lists [][]string) {
	for _, l := range ls.all[2:] {
		lists = append(lists, l.members)
	}
	return lists
}

// Size counts the members of the lists from number 3 on, and their bytes.
func (ls *Lists) Size() (members, bytes int) {
	for _, l := range ls.all[2:] {
		members, bytes = members+len(l.members), bytes+l.bytes
	}
	return members, bytes
}

// Restorer takes what Added returned. Its result turns a delegation's permissions, as any snapshot
// stores them, into ones that can be used and that share their lists.
func (ls *Lists) Restorer(added [][]string) func(stored *Permissions) (*Permissions, error) {
	byNumber := map[int]*list{1: ls.all[0], 2: ls.all[1]}
	shared := func(members []string, isScope bool) *list {
		if number := ls.number[keyOf(members)]; number != 0 {
			return ls.all[number-1]
		}
		return ls.all[ls.add(newList(members, isScope))-1]
	}
	find := func(members []string, number int, isScope bool) *list {
		if members != nil {
			return shared(members, isScope)
		}
		if byNumber[number] == nil && 3 <= number && number-3 < len(added) && added[number-3] != nil {
			byNumber[number] = shared(added[number-3], isScope)
		}
		return byNumber[number]
	}
	return func(stored *Permissions) (*Permissions, error) {
		classes, scope := find(stored.Classes, stored.ClassesAt, false), find(stored.Scope, stored.ScopeAt, true)
		if classes == nil || scope == nil {
			return nil, fmt.Errorf("a delegation refers to the lists %d and %d, and one is missing", stored.ClassesAt, stored.ScopeAt)
		}
		return permissionsOf(classes, scope), nil
	}
}
