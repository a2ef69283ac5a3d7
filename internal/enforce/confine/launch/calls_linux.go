package launch

import "runtime"

// A Change is what a system call does to a file's metadata.
type Change int

// The changes. Times come as two timespecs, two timevals or two counts of seconds.
const (
	Mode Change = iota
	Owner
	TimesNano
	TimesMicro
	TimesSeconds
	SetAttribute
	RemoveAttribute
)

// A Form is how a system call's first arguments name its file.
type Form int

// The forms.
const (
	ByPath       Form = iota
	ByLink            // a path whose last link is not followed
	ByDescriptor      // an open file
	ByFolder          // a folder's descriptor, and a path from there
)

// A Call is a system call that changes metadata, which Landlock does not restrict.
type Call struct {
	Change Change
	Form   Form
	// Flags is the index of the argument with its AT_ flags, or 0 if it has none.
	Flags int
}

// Values returns the index of the first argument after those that name the file.
func (c Call) Values() int {
	if c.Form == ByFolder {
		return 2
	}
	return 1
}

// MetadataCalls returns this architecture's calls by number, or nil if they are not known.
func MetadataCalls() map[uint32]Call {
	switch runtime.GOARCH {
	case "amd64":
		return map[uint32]Call{
			90: {Mode, ByPath, 0}, 91: {Mode, ByDescriptor, 0}, 268: {Mode, ByFolder, 0}, 452: {Mode, ByFolder, 3},
			92: {Owner, ByPath, 0}, 93: {Owner, ByDescriptor, 0}, 94: {Owner, ByLink, 0}, 260: {Owner, ByFolder, 4},
			132: {TimesSeconds, ByPath, 0}, 235: {TimesMicro, ByPath, 0}, 261: {TimesMicro, ByFolder, 0}, 280: {TimesNano, ByFolder, 3},
			188: {SetAttribute, ByPath, 0}, 189: {SetAttribute, ByLink, 0}, 190: {SetAttribute, ByDescriptor, 0},
			197: {RemoveAttribute, ByPath, 0}, 198: {RemoveAttribute, ByLink, 0}, 199: {RemoveAttribute, ByDescriptor, 0},
		}
	case "arm64":
		return map[uint32]Call{
			52: {Mode, ByDescriptor, 0}, 53: {Mode, ByFolder, 0}, 452: {Mode, ByFolder, 3},
			55: {Owner, ByDescriptor, 0}, 54: {Owner, ByFolder, 4}, 88: {TimesNano, ByFolder, 3},
			5: {SetAttribute, ByPath, 0}, 6: {SetAttribute, ByLink, 0}, 7: {SetAttribute, ByDescriptor, 0},
			14: {RemoveAttribute, ByPath, 0}, 15: {RemoveAttribute, ByLink, 0}, 16: {RemoveAttribute, ByDescriptor, 0},
		}
	}
	return nil
}

// nativeCalls has the other numbers that the filters need.
type nativeCalls struct {
	audit, socket, pair, prlimit, seccomp uint32
	// privileged are setns, open_by_handle_at, bpf and userfaultfd.
	privileged [4]uint32
}

func native() (calls nativeCalls, known bool) {
	calls, known = map[string]nativeCalls{
		"amd64": {0xc000003e, 41, 53, 302, 317, [4]uint32{308, 304, 321, 323}},
		"arm64": {0xc00000b7, 198, 199, 261, 277, [4]uint32{268, 265, 280, 282}},
	}[runtime.GOARCH]
	return calls, known
}

const auditI386, prlimitI386 = 0x40000003, 340

// metadataCallsI386 are the same changes in a 32-bit x86 program.
var metadataCallsI386 = [...]uint32{15, 16, 30, 94, 95, 182, 198, 207, 212, 226, 227, 228, 235, 236, 237, 271, 298, 299, 306, 320, 412, 452}

// absentCalls are io_uring_setup, setxattrat, removexattrat and file_setattr, which can
// change metadata too. Programs do without them, as they must on an older kernel.
var absentCalls = [...]uint32{sysIOURingSetup, 463, 466, 469}
