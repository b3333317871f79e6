package config

// Setting is one key, in each way that it can be given.
type Setting struct {
	Key, Variable, Flag string
}

// Settings lists every key that a user may write.
func Settings() []Setting {
	var all []Setting
	for _, k := range settable() {
		all = append(all, Setting{Key: k.name, Variable: variable(k.name), Flag: FlagName(k.name)})
	}
	return all
}

// Accepts reports whether text is a valid value for the key. It is false for the _file twin of a secret.
func Accepts(name, text string) bool {
	for _, k := range new(draft).keys() {
		if k.name == name {
			return k.set(text) == nil
		}
	}
	return false
}
