package sim_test

import (
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/sim"
)

// Replacing a file by a rename is atomic only if the new file was synced first.
func ExampleDisk_PowerOffAfter() {
	replace := func(d env.Disk, sync bool) {
		d.Open("config.tmp", env.Create, func(f env.File, _ error) {
			rename := func(error) { d.Rename("config.tmp", "config", func(error) {}) }
			if !sync {
				f.WriteAt(0, []byte("new"), rename)
				return
			}
			f.WriteAt(0, []byte("new"), func(error) { f.Sync(rename) })
		})
	}
	for _, sync := range []bool{false, true} {
		atomic := true
		for seed := range uint64(100) {
			w := sim.New(seed)
			disk := w.Add("writer", func(e env.Env) { replace(e.Disk(), sync) }).Disk()
			_ = disk.WriteFile("config", []byte("old"))
			disk.PowerOffAfter(1 + int(seed%4))
			_ = w.RunFor(time.Second)
			got, _ := disk.ReadFile("config")
			atomic = atomic && (string(got) == "old" || string(got) == "new")
		}
		fmt.Printf("sync %v: atomic %v\n", sync, atomic)
	}
	// Output:
	// sync false: atomic false
	// sync true: atomic true
}
