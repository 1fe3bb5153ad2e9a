// Package settings lets a command's flags also come from the environment and from
// a TOML file, under the same names. A flag beats the environment, which beats the
// file. It imports nothing of this module.
package settings

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	envPrefix  = "SEQNODE_"
	configFlag = "config"
)

// Enable adds --config to cmd, and has its flags filled in before it runs.
func Enable(cmd *cobra.Command) {
	cmd.Flags().String(configFlag, "", "TOML `file` whose keys are these flags' names; each is also read from "+envPrefix+"NAME")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := fromEnvironment(cmd, os.Environ()); err != nil {
			return err
		}
		if path := cmd.Flags().Lookup(configFlag).Value.String(); path != "" {
			if err := fromFile(cmd, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		return nil
	}
}

func flagName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func fromEnvironment(cmd *cobra.Command, environment []string) error {
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		key, ours := strings.CutPrefix(variable, envPrefix)
		// Kubernetes sets such variables for any service that is named seqnode.
		if !ours || value == "" || strings.Contains(variable, "_SERVICE_") || strings.Contains(variable, "_PORT") {
			continue
		}
		switch flag := cmd.Flags().Lookup(flagName(key)); {
		case flag == nil && !anyCommandHas(cmd.Root(), flagName(key)):
			return fmt.Errorf("%s: %w", variable, unknown(cmd, key))
		case flag != nil && !flag.Changed:
			if err := set(flag, strings.TrimSpace(value)); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// anyCommandHas lets one environment serve a node and a gateway alike.
func anyCommandHas(cmd *cobra.Command, name string) bool {
	return cmd.Flags().Lookup(name) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return anyCommandHas(sub, name) })
}

func fromFile(cmd *cobra.Command, path string) error {
	var file map[string]any
	if _, err := toml.DecodeFile(path, &file); err != nil {
		return err
	}
	spelled := map[*pflag.Flag]string{}
	for _, key := range slices.Sorted(maps.Keys(file)) {
		flag := cmd.Flags().Lookup(flagName(key))
		if flag == nil || flag.Name == configFlag || flag.Name == "help" {
			return unknown(cmd, key)
		}
		if other, twice := spelled[flag]; twice {
			return fmt.Errorf("%q and %q are the same setting", other, key)
		}
		spelled[flag] = key
		if flag.Changed {
			continue
		}
		if err := setFromFile(flag, file[key], filepath.Dir(path)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func setFromFile(flag *pflag.Flag, value any, base string) error {
	switch v := value.(type) {
	case []any:
		if !strings.HasSuffix(flag.Value.Type(), listSuffix) {
			return fmt.Errorf("expected one %s, not a list", flag.Value.Type())
		}
		for _, item := range v {
			if err := setFromFile(flag, item, base); err != nil {
				return err
			}
		}
		return nil
	case string:
		if isPath(flag) && v != "" && !filepath.IsAbs(v) {
			v = filepath.Join(base, v) // so that the file means the same from any directory
		}
		return set(flag, v)
	case int64, bool:
		return set(flag, fmt.Sprint(v))
	}
	return fmt.Errorf("expected a string, a whole number, a boolean or a list, not %v", value)
}

func set(flag *pflag.Flag, value string) error {
	flag.Changed = true
	if err := flag.Value.Set(value); err != nil {
		return fmt.Errorf("invalid value %q: %w", value, err)
	}
	return nil
}

// unknown borrows cobra's suggestions, by dressing the flags up as commands.
func unknown(cmd *cobra.Command, key string) error {
	names := &cobra.Command{SuggestionsMinimumDistance: 2}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		names.AddCommand(&cobra.Command{Use: flag.Name, Run: func(*cobra.Command, []string) {}})
	})
	if near := names.SuggestionsFor(flagName(key)); len(near) > 0 && near[0] != flagName(key) {
		return fmt.Errorf("unknown setting %q; did you mean %q?", key, near[0])
	}
	return fmt.Errorf("%q has no setting %q", cmd.CommandPath(), key)
}
