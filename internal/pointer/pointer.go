// Package pointer resolves a JSON Schema's references to its own parts. Nothing is ever fetched.
package pointer

import (
	"net/url"
	"strconv"
	"strings"
)

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// Resolve returns what a reference such as "#/$defs/Line" names in decoded JSON, and the keys that lead there. The target is nil if there is none.
func Resolve(root any, ref string) (target any, keys []string) {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil, nil
	}
	target = root
	for _, step := range steps[1:] {
		key, err := url.PathUnescape(step)
		if err != nil {
			return nil, nil
		}
		key = unescape.Replace(key)
		target, keys = child(target, key), append(keys, key)
	}
	return target, keys
}

func child(value any, key string) any {
	switch value := value.(type) {
	case map[string]any:
		return value[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(value) {
			return value[i]
		}
	}
	return nil
}
