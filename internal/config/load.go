package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/binlogd/binlogd/internal/filter"
)

// configKey names the settings file, as a flag or a variable.
const configKey = "config"

// Input is what a command gives Load.
type Input struct {
	Parts    Part              // keys outside these keep their defaults
	Optional bool              // lets required keys be missing
	Flags    *pflag.FlagSet    // prepared by AddFlags, and parsed
	Environ  []string          // as from os.Environ
	Defaults map[string]string // by key, in place of the usual ones
}

// A value is a key's text and where it was written.
type value struct{ text, origin string }

// A layer holds the values from one place, by key.
type layer map[string]value

// AddFlags defines --config and a flag for each key of the parts.
func AddFlags(flags *pflag.FlagSet, parts Part) {
	flags.String(configKey, "", "YAML `file` of settings")
	for _, k := range settable() {
		switch name := FlagName(k.name); {
		case k.parts&parts == 0:
		case k.is(list):
			flags.StringArray(name, nil, k.help)
		case k.is(toggle):
			flags.Bool(name, k.def == "true", k.help)
		default:
			flags.String(name, k.def, k.help)
		}
	}
}

// Load merges flags, variables and the settings file, in that order of
// precedence, and checks the result. It reports the first fault.
func Load(in Input) (Config, error) {
	flags := flagLayer(in.Flags)
	variables, warnings := variableLayer(in.Environ)
	layers := []layer{flags, variables}
	if path := cmp.Or(strings.TrimSpace(flags[configKey].text), strings.TrimSpace(variables[configKey].text)); path != "" {
		file, err := fileLayer(path)
		if err != nil {
			return Config{}, err
		}
		layers = append(layers, file)
	}

	d := &draft{Config: Config{Warnings: warnings}}
	var missing error // reported last, since a wrong value may explain it
	// TLS goes first, because it decides the scheme of a bare address.
	for _, k := range slices.Concat(d.tlsKeys(), d.mainKeys(), d.shapeKeys()) {
		var v value
		if k.parts&in.Parts != 0 {
			var err error
			v, err = k.find(layers)
			if err != nil {
				return Config{}, err
			}
		}
		if v.text == "" {
			v = value{cmp.Or(in.Defaults[k.name], k.def), "default"}
		}
		if v.text != "" {
			if err := k.set(v.text); err != nil {
				return Config{}, fmt.Errorf("%s: %s %w", v.origin, k.name, err)
			}
		} else if missing == nil && k.is(required) && k.parts&in.Parts != 0 && !in.Optional {
			missing = fmt.Errorf("%s is not set: give it in the --config file, as %s or as --%s", k.name, variable(k.name), FlagName(k.name))
		}
	}
	if missing != nil {
		return Config{}, missing
	}
	if err := d.finish(in.Parts); err != nil {
		return Config{}, err
	}
	return d.Config, nil
}

// find returns the value from the first layer that has the key or its twin. A
// blank value, as from --flag "$UNSET", counts as unset and hides no other.
func (k key) find(layers []layer) (value, error) {
	for _, l := range layers {
		v, path := l[k.name], l[k.name+fileSuffix]
		v.text, path.text = k.trim(v.text), strings.TrimSpace(path.text)
		switch {
		case path.text != "" && v.text != "":
			return value{}, fmt.Errorf("%s and %s: %s and %[3]s%s are both set; keep one", v.origin, path.origin, k.name, fileSuffix)
		case path.text != "":
			text, err := readSecret(path.text)
			if err != nil {
				return value{}, fmt.Errorf("%s: cannot read %s%s: %w", path.origin, k.name, fileSuffix, err)
			}
			return value{k.trim(text), path.origin}, nil
		case v.text != "":
			return v, nil
		}
	}
	return value{}, nil
}

// trim removes the space around a value. From a secret it removes only a final line end, since a password may have spaces.
func (k key) trim(text string) string {
	if k.is(list) && len(splitList(text)) == 0 {
		return ""
	}
	if k.is(secret) {
		return strings.TrimRight(text, "\r\n")
	}
	return strings.TrimSpace(text)
}

// finish fills in and checks what depends on more than one key.
func (d *draft) finish(parts Part) (err error) {
	d.Source.Password = cmp.Or(d.password, d.Source.Password)
	d.Etcd.Timeout = cmp.Or(d.Etcd.Timeout, d.Etcd.LeaseTTL/4)
	d.Tables, err = filter.New(d.include, d.exclude)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.finishTLS(parts), d.checkLogins(), d.checkShape()); err != nil {
		return err
	}
	if parts&PartReplica == 0 {
		return nil
	}
	if d.Node == "" {
		d.Node, err = os.Hostname()
		if err != nil {
			return fmt.Errorf("node is not set and the host name is unknown: %w", err)
		}
	}
	return d.Etcd.checkTiming()
}

// checkTiming refuses timeouts with which one lost renewal would cost the lease.
func (e Etcd) checkTiming() error {
	interval, margin := e.LeaseTTL/4, e.LeaseTTL/10
	need := interval + 2*e.Timeout + margin
	if need <= e.LeaseTTL {
		return nil
	}
	most := ((e.LeaseTTL - interval - margin) / 2).Truncate(time.Millisecond)
	return fmt.Errorf("etcd.timeout does not fit in etcd.lease_ttl: %v (renewal interval) + 2 x %v (a renewal and its retry) "+
		"+ %v (margin) = %v, more than %v; lower etcd.timeout to %v or raise etcd.lease_ttl",
		interval, e.Timeout, margin, need, e.LeaseTTL, most)
}

func flagLayer(flags *pflag.FlagSet) layer {
	l := layer{}
	for _, k := range append(settable(), key{name: configKey}) {
		f := flags.Lookup(FlagName(k.name))
		if f == nil || !f.Changed {
			continue
		}
		text := f.Value.String()
		if repeated, ok := f.Value.(pflag.SliceValue); ok {
			text = strings.Join(repeated.GetSlice(), ",")
		}
		l[k.name] = value{text, "--" + f.Name}
	}
	return l
}

// serviceLink matches what Kubernetes injects for services named binlogd or binlogd-*.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)

// variableLayer only warns of an unknown variable, because other programs may
// share the prefix. An empty variable counts as unset, as Compose leaves them.
func variableLayer(environ []string) (l layer, warnings []string) {
	keys := append(settable(), key{name: configKey})
	l = layer{}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) || text == "" {
			continue
		}
		if i := slices.IndexFunc(keys, func(k key) bool { return variable(k.name) == name }); i >= 0 {
			l[keys[i].name] = value{text, name}
		} else if !serviceLink.MatchString(name) {
			warning := name + " is not a setting and is ignored"
			if near := nearest(strings.TrimPrefix(name, variablePrefix)); near != "" {
				warning += "; did you mean " + variable(near) + "?"
			}
			warnings = append(warnings, warning)
		}
	}
	return l, warnings
}

// nearest returns the key or section of which name is probably a misspelling, if any.
func nearest(name string) string {
	plain := strings.NewReplacer(".", "", "_", "", "-", "")
	squash := func(s string) string { return plain.Replace(strings.ToLower(s)) }
	leaf := func(s string) string { return squash(s[strings.LastIndex(s, ".")+1:]) }

	var best string
	limit := min(3, len(name)/3+1)
	var sameLeaf []string
	for _, k := range settable() {
		section := k.name[:max(0, strings.LastIndex(k.name, "."))]
		for _, candidate := range []string{k.name, section} {
			if d := levenshtein.ComputeDistance(squash(name), squash(candidate)); d <= limit && candidate != "" {
				best = candidate
				limit = d - 1
			}
		}
		if leaf(k.name) == leaf(name) {
			sameLeaf = append(sameLeaf, k.name)
		}
	}
	if len(sameLeaf) == 1 && limit >= 0 {
		return sameLeaf[0] // the right word at the wrong depth
	}
	return best
}

func readSecret(path string) (string, error) {
	text, err := ReadText(path)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		// An empty secret would count as unset, and could leave the admin API without its token.
		return "", errors.New("the file is empty")
	}
	return string(text), err
}

// ReadText reads a small file, heeding a byte order mark. Its errors leave out the
// path, because a user may have written the secret itself under its _file key.
func ReadText(path string) (text []byte, err error) {
	const limit = 1 << 20
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), limit+1))
	if len(text) > limit {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return text, err
}
