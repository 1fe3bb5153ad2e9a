package fault

import (
	"fmt"
	"slices"
	"strings"
)

// Kind names a kind of fault.
type Kind string

// The kinds of fault. Kind.About says what each does.
const (
	Partition    Kind = "partition"
	Isolate      Kind = "isolate"
	OneWay       Kind = "one-way"
	Bridge       Kind = "bridge"
	Ring         Kind = "ring"
	CutLink      Kind = "cut-link"
	Flap         Kind = "flap"
	CutZone      Kind = "cut-zone"
	Clog         Kind = "clog"
	HalfOpen     Kind = "half-open"
	Reset        Kind = "reset"
	Bandwidth    Kind = "bandwidth"
	Delay        Kind = "delay"
	LateMessages Kind = "late-messages"
	Loss         Kind = "loss"
	Duplicate    Kind = "duplicate"

	Kill            Kind = "kill"
	Pause           Kind = "pause"
	PowerLoss       Kind = "power-loss"
	Blackout        Kind = "blackout"
	CrashAtDiskOp   Kind = "crash-at-disk-op"
	CrashAtProbe    Kind = "crash-at-probe"
	CrashInRecovery Kind = "crash-in-recovery"
	Wipe            Kind = "wipe"

	SlowDisk   Kind = "slow-disk"
	DiskStall  Kind = "disk-stall"
	TornWrite  Kind = "torn-write"
	LostEntry  Kind = "lost-entry"
	FailedSync Kind = "failed-sync"
	ReadError  Kind = "read-error"
	WriteError Kind = "write-error"
	DiskFull   Kind = "disk-full"
	BitFlip    Kind = "bit-flip"
	Truncate   Kind = "truncate"
	Misdirect  Kind = "misdirect"

	ClockSkew  Kind = "clock-skew"
	ClockDrift Kind = "clock-drift"
	ClockJump  Kind = "clock-jump"
)

// A Family is a set of kinds.
type Family string

// The families.
const (
	Network Family = "network"
	Process Family = "process"
	Disk    Family = "disk"
	Clock   Family = "clock"
)

type kindInfo struct {
	kind   Kind
	family Family
	weight int    // how often the generator picks it, against the others
	params string // beside the common ones; it needs those that end in !
	about  string
}

var kinds = [...]kindInfo{
	{Partition, Network, 4, "others", "cuts the targets off from the rest"},
	{Isolate, Network, 5, "others", "a partition, generated around one process, by choice one with a role"},
	{OneWay, Network, 3, "others way", "a partition in one direction"},
	{Bridge, Network, 2, "", "splits the target's group in two, but both halves reach the target"},
	{Ring, Network, 2, "", "each of four or more targets reaches only its neighbours"},
	{CutLink, Network, 3, "", "cuts each target off from one of its peers"},
	{Flap, Network, 2, "others by!", "a partition that opens or closes after each period"},
	{CutZone, Network, 2, "others", "a partition, generated around a zone"},
	{Clog, Network, 3, "", "holds the targets' traffic back, and frees the links in another order"},
	{HalfOpen, Network, 2, "way", "silences the targets' connections for good, and tells nobody"},
	{Reset, Network, 3, "", "breaks the targets' connections"},
	{Bandwidth, Network, 1, "count!", "limits the targets' links to count bytes a second"},
	{Delay, Network, 2, "by! way", "delays each message by up to some time, which reorders datagrams"},
	{LateMessages, Network, 3, "way", "holds back what is sent on the present connections, while new ones work"},
	{Loss, Network, 1, "percent!", "drops datagrams, and makes connections resend"},
	{Duplicate, Network, 1, "percent!", "delivers datagrams twice"},

	{Kill, Process, 5, "", "kills the targets; the page cache survives"},
	{Pause, Process, 4, "", "suspends the targets"},
	{PowerLoss, Process, 5, "", "cuts the power of the targets' machines"},
	{Blackout, Process, 3, "", "a power loss, generated for a whole group"},
	{CrashAtDiskOp, Process, 4, "count path power", "crashes a target right after the count-th change to its disk"},
	{CrashAtProbe, Process, 4, "probe! count power", "crashes the target that is the count-th to reach a probe"},
	{CrashInRecovery, Process, 3, "count power", "kills a target, and crashes it again at the count-th disk operation of its restart"},
	{Wipe, Process, 2, "", "cuts the power, and empties the disk"},

	{SlowDisk, Disk, 2, "by!", "adds time to each disk operation"},
	{DiskStall, Disk, 3, "", "keeps disk operations from finishing"},
	{TornWrite, Disk, 2, "count path", "cuts the power after the count-th write, so that only some sectors land"},
	{LostEntry, Disk, 3, "count path by", "cuts the power some time after the count-th change to a directory"},
	{FailedSync, Disk, 3, "count path", "fails the count-th sync, which drops dirty sectors"},
	{ReadError, Disk, 1, "percent! path", "fails reads"},
	{WriteError, Disk, 1, "count path", "fails the count-th write, of which a part may land"},
	{DiskFull, Disk, 1, "", "leaves no free space"},
	{BitFlip, Disk, 3, "path", "inverts a bit in one file"},
	{Truncate, Disk, 1, "path", "cuts the end off one file"},
	{Misdirect, Disk, 1, "count path", "lands the count-th write elsewhere in its file"},

	{ClockSkew, Clock, 1, "by!", "sets the wall clock wrong, and then right again"},
	{ClockDrift, Clock, 1, "percent!", "runs clocks and timers at a percentage of their speed"},
	{ClockJump, Clock, 1, "by!", "moves the wall clock for good"},
}

func (k Kind) info() kindInfo {
	for i := range kinds {
		if kinds[i].kind == k {
			return kinds[i]
		}
	}
	return kindInfo{}
}

// Family returns the kind's family.
func (k Kind) Family() Family { return k.info().family }

// About says what the kind does.
func (k Kind) About() string { return k.info().about }

// Damages reports whether the kind destroys data that had been synced.
func (k Kind) Damages() bool { return k == Wipe || k == BitFlip || k == Truncate || k == Misdirect }

// Kinds returns every kind.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i := range kinds {
		all[i] = kinds[i].kind
	}
	return all
}

// Select reads a comma list of kinds and families, or "all" or "none". A family
// and "all" stand only for kinds among usual. The result is never nil.
func Select(list string, usual []Kind) ([]Kind, error) {
	chosen := map[Kind]bool{}
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch name = strings.TrimSpace(name); Family(name) {
		case "none":
		case "all", Network, Process, Disk, Clock:
			for _, k := range usual {
				chosen[k] = chosen[k] || name == "all" || k.Family() == Family(name)
			}
		default:
			if Kind(name).Family() == "" {
				return nil, fmt.Errorf("%w, or all, none, network, process, disk, clock", unknownKind(name))
			}
			chosen[Kind(name)] = true
		}
	}
	return slices.DeleteFunc(Kinds(), func(k Kind) bool { return !chosen[k] }), nil
}

func unknownKind(name string) error {
	return fmt.Errorf("unknown fault %q; choose from %s", name, Join(Kinds(), ", "))
}

// Join writes a list of kinds.
func Join(list []Kind, separator string) string {
	names := make([]string, len(list))
	for i, k := range list {
		names[i] = string(k)
	}
	return strings.Join(names, separator)
}
