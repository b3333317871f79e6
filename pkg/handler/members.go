package handler

import (
	"bytes"
	"encoding/json"
	"iter"
	"unicode/utf8"
)

// This file splits JSON objects without decoding their values. encoding/json can do that only into a map or by
// reflection, which took most of the time that an event costs. All of it requires valid JSON.

func isObject(text []byte) bool {
	i := skipSpace(text, 0)
	return i < len(text) && text[i] == '{'
}

// members yields the name and the text of each member of an object.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		i := skipSpace(object, skipSpace(object, 0)+1)
		for object[i] == '"' {
			end := stringEnd(object, i)
			name := unquote(object[i:end])
			start := skipSpace(object, skipSpace(object, end)+1) // past the colon
			end = valueEnd(object, start)
			if !yield(name, object[start:end:end]) {
				return
			}
			i = skipSpace(object, end)
			if object[i] == ',' {
				i = skipSpace(object, i+1)
			}
		}
	}
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

// stringEnd returns the index after the string that begins at i.
func stringEnd(text []byte, i int) int {
	for i++; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// valueEnd returns the index after the member's value that begins at i.
func valueEnd(text []byte, i int) int {
	for depth := 0; ; i++ {
		switch c := text[i]; {
		case c == '"':
			i = stringEnd(text, i) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c <= ' '):
			return i
		case c == '}' || c == ']':
			depth--
		}
	}
}

// plainString returns the contents of a string that needs no decoding. It reports false for any other value.
func plainString(value []byte) ([]byte, bool) {
	if value[0] != '"' || bytes.IndexByte(value, '\\') >= 0 || !utf8.Valid(value) {
		return nil, false
	}
	return value[1 : len(value)-1], true
}

func unquote(quoted []byte) []byte {
	if text, plain := plainString(quoted); plain {
		return text
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is valid
	return []byte(text)
}
