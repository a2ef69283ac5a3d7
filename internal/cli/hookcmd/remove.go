package hookcmd

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/run/files"
	"github.com/cain42/cain/internal/util/realpath"
)

// A removal is all that quickstart remove deletes, and what it leaves.
type removal struct {
	// Hooks are the settings files that lose CAIN's entries.
	Hooks []string `json:"hooks"`
	// Deleted are files and whole folders.
	Deleted []item `json:"deleted"`
	Kept    []item `json:"kept"`

	// created are the files and folders that installing a hook made.
	created []string
}

type item struct {
	Path string `json:"path"`
	What string `json:"what"`
}

func removeCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "remove",
		Short: "Remove all that quickstart set up, in every folder",
		Long: `Show what will be deleted, and ask. That is the hooks of every folder that
quickstart set up, and any others that use the local cluster; each mission.yaml
that it wrote, unless it has been edited; the local cluster with its journal and
keys; the restore points; and the private homes of 'cainctl run'. Your other
settings and the programs stay.`,
		Example: "  cainctl quickstart remove",
		Args:    app.Args(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return remove(cmd.Context(), a, yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	return cmd
}

func remove(ctx context.Context, a *app.App, yes bool) error {
	b, err := devCluster()
	if err != nil {
		return err
	}
	if !b.running() && b.responds(ctx) {
		return errByHand()
	}
	r, err := planRemoval(b)
	if err != nil {
		return err
	}
	if len(r.Hooks)+len(r.Deleted) == 0 {
		return a.Result(r, func() { a.Printf("There is nothing to remove.\n") })
	}
	r.print(a.Aside())
	if !yes {
		if err := a.Confirm("Delete these permanently?"); err != nil {
			return err
		}
	}
	if err := r.run(b); err != nil {
		return err
	}
	return a.Result(r, func() {
		a.Printf("Removed. Restart any coding agent that is running, since it may still call the hook.\n")
	})
}

func planRemoval(b backgroundCluster) (*removal, error) {
	r := &removal{Hooks: []string{}, Deleted: []item{}, Kept: []item{}}
	all, err := folders.All()
	if err != nil {
		return nil, err
	}
	if here, err := realpath.Resolve("."); err == nil { // the previous release recorded no folders
		all = append(all, folders.Folder{Dir: here})
	}
	for _, f := range all {
		if err := r.addFolder(f); err != nil {
			return nil, err
		}
	}
	home, _ := folders.Home() // none of these fails, since the cluster's folder was found
	records, _ := folders.Store()
	restorePoints, _ := restore.DefaultStore()
	if b.isOnlyProfile() {
		r.Kept = append(r.Kept, item{b.dir, "not made by quickstart"})
	} else {
		r.addIfThere(b.dir, "the local cluster: its missions, journal and keys")
	}
	r.addIfThere(restorePoints, "the restore points, which 'cainctl undo' needs")
	homes, _ := files.Homes()
	r.addIfThere(homes, "the private homes of 'cainctl run', with the agents' logins and history there")
	for _, name := range []string{"hooks", "hooks-answers", "hooks-ended", "hooks-reminded"} { // the user's profiles may be beside them
		r.addIfThere(filepath.Join(home, name), "the hooks' state")
	}
	r.addIfThere(records, "the list of folders") // last, so that a removal that fails can be run again
	return r, nil
}

// isOnlyProfile reports whether the folder has a profile and no node, and so the keys of a cluster that runs elsewhere.
func (b backgroundCluster) isOnlyProfile() bool {
	entries, _ := os.ReadDir(b.dir) // without the folder there is no profile
	hasNode := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		_, err := os.Lstat(clusterdir.NodeConfigPath(b.dir, entry.Name()))
		return err == nil
	})
	_, err := os.Lstat(clusterdir.ProfilePath(b.dir))
	return err == nil && !hasNode
}

func (r *removal) addIfThere(path, what string) {
	if _, err := os.Lstat(path); err == nil {
		r.Deleted = append(r.Deleted, item{path, what})
	}
}

func (r *removal) addFolder(f folders.Folder) error {
	for _, host := range hook.Hosts {
		for i, file := range settingsOf(host, f.Dir) {
			in, err := readInstallation(host, file)
			switch ours := i == 0 && slices.Contains(f.Hosts, host.Name); {
			case err != nil && ours:
				return app.Failf("nothing was removed, because of %s: %w", file, err).WithHint("fix that, and run this again")
			case in != nil && (isDevProfile(in.profile) || ours && f.Signed != "") && !slices.Contains(r.Hooks, file):
				r.Hooks = append(r.Hooks, file)
			}
		}
	}
	r.created = append(r.created, f.Created...)
	file := filepath.Join(f.Dir, folders.MissionFile)
	if info, err := os.Lstat(file); err != nil || f.Wrote == "" {
		return nil //nolint:nilerr // there is no file to delete
	} else if info.Mode().IsRegular() && folders.Digest(f.Dir) == f.Wrote {
		r.Deleted = append(r.Deleted, item{file, "written by quickstart"})
	} else {
		r.Kept = append(r.Kept, item{file, "edited since quickstart wrote it"})
	}
	return nil
}

func (r *removal) print(a *app.App) {
	var rows [][]any
	for _, file := range r.Hooks {
		rows = append(rows, []any{"  " + file, "CAIN's entries only"})
	}
	for _, one := range r.Deleted {
		rows = append(rows, []any{"  " + one.Path, one.What})
	}
	a.Printf("This deletes:\n")
	a.Table(nil, rows)
	for _, one := range r.Kept {
		a.Printf("It keeps %s, which was %s.\n", one.Path, one.What)
	}
}

// run removes the hooks first, since they deny every call once the cluster is gone.
func (r *removal) run(b backgroundCluster) error {
	for _, file := range r.Hooks {
		if _, err := hook.Uninstall(file); err != nil {
			return app.Failf("%s: %w", file, err)
		}
		if err := hook.RegisterSettings(file, false); err != nil {
			return app.Failf("%s: %w", file, err)
		}
	}
	slices.Sort(r.created)
	for _, path := range slices.Backward(r.created) { // a folder comes after what is in it
		text, _ := os.ReadFile(path)
		if info, err := os.Lstat(path); err == nil && (info.IsDir() || info.Mode().IsRegular() && string(bytes.TrimSpace(text)) == "{}") {
			_ = os.Remove(path) // a folder that is not empty stays
		}
	}
	if _, err := b.stop(); err != nil {
		return err
	}
	if err := files.RemoveHomes(); err != nil {
		return err
	}
	for _, one := range r.Deleted {
		if err := os.RemoveAll(one.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_ = syscall.Rmdir(filepath.Dir(b.dir)) // it stays if it holds anything else; os.Remove would delete a link to it
	return nil
}

// missingSettings lists the hosts' settings files in dir that do not exist yet, and such folders above them.
func missingSettings(hosts []*hook.Host, dir string) (missing []string) {
	for _, host := range hosts {
		for path := host.ProjectSettings(dir); path != dir; path = filepath.Dir(path) {
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				missing = append(missing, path)
			}
		}
	}
	return missing
}
