// Package plain reads and writes the protocol's tagged JSON, which spaces.proto defines.
//
// Plain data is nil, bool, int64, uint64 (only beyond int64), float64, string, []any or
// map[string]any.
package plain

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

const largestExact = 1<<53 - 1

var floats = map[string]float64{"inf": math.Inf(1), "-inf": math.Inf(-1), "nan": math.NaN()}

// From copies any mix of numbers, strings, slices, arrays and string-keyed maps as plain data.
func From(value any) (any, error) { return from(reflect.ValueOf(value), 0) }

func from(v reflect.Value, depth int) (result any, err error) {
	switch kind := v.Kind(); {
	case depth > 200:
		return nil, fmt.Errorf("the value holds itself, or is nested too deeply")
	case kind == reflect.Invalid:
		return nil, nil
	case kind == reflect.Interface || kind == reflect.Pointer:
		return from(v.Elem(), depth+1)
	case kind == reflect.Bool:
		return v.Bool(), nil
	case kind == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		return narrow(v.Uint()), nil
	case v.CanFloat():
		return v.Float(), nil
	case kind == reflect.Slice || kind == reflect.Array:
		list := make([]any, v.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = from(v.Index(i), depth+1)
		}
		return list, err
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		object := make(map[string]any, v.Len())
		for entry := v.MapRange(); err == nil && entry.Next(); {
			object[entry.Key().String()], err = from(entry.Value(), depth+1)
		}
		return object, err
	}
	return nil, fmt.Errorf("a %s is not plain data: use numbers, strings, slices and maps", v.Type())
}

func narrow(value uint64) any {
	if value > math.MaxInt64 {
		return value
	}
	return int64(value)
}

// Marshal writes whatever From takes. A float stays a float, even when it is whole.
func Marshal(value any) (string, error) {
	data, err := From(value)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(tag(data))
	return string(text), err
}

func tag(value any) any {
	switch v := value.(type) {
	case int64:
		if v < -largestExact || v > largestExact {
			return map[string]any{"$int": fmt.Sprint(v)}
		}
	case uint64:
		return map[string]any{"$int": fmt.Sprint(v)}
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return map[string]any{"$float": strings.TrimPrefix(strings.ToLower(text), "+")}
		}
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return json.Number(text)
	case []any:
		for i := range v {
			v[i] = tag(v[i])
		}
	case map[string]any:
		pairs, looksTagged := make([]any, 0, len(v)), false
		for key := range v {
			v[key] = tag(v[key])
			pairs = append(pairs, []any{key, v[key]})
			looksTagged = looksTagged || strings.HasPrefix(key, "$")
		}
		if looksTagged {
			return map[string]any{"$map": pairs}
		}
	}
	return value
}

// Unmarshal reads plain or typed JSON as plain data. Tuples and arrays become lists, bytes stay
// base64, and a Python object becomes its repr.
func Unmarshal(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return untag(value), nil
}

func untag(value any) any {
	switch v := value.(type) {
	case json.Number:
		return number(string(v))
	case []any:
		for i := range v {
			v[i] = untag(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = untag(v[key])
			if len(v) == 1 {
				if read, isTag := readTag(key, v[key]); isTag {
					return read
				}
			}
		}
	}
	return value
}

func number(text string) any {
	if signed, err := strconv.ParseInt(text, 10, 64); err == nil {
		return signed
	}
	if unsigned, err := strconv.ParseUint(text, 10, 64); err == nil {
		return unsigned
	}
	// Out of range, this gives an infinity.
	float, _ := strconv.ParseFloat(text, 64)
	return float
}

func readTag(name string, body any) (value any, isTag bool) {
	text, _ := body.(string)
	fields, _ := body.(map[string]any)
	switch name {
	case "$int":
		return number(text), true
	case "$float":
		return floats[text], true
	case "$tuple", "$bytes":
		return body, true
	case "$scalar":
		return fields["value"], true
	case "$object":
		if fields["falsy"] == true {
			return false, true
		}
		return fields["repr"], true
	case "$map":
		pairs, _ := body.([]any)
		object := make(map[string]any, len(pairs))
		for _, entry := range pairs {
			if pair, _ := entry.([]any); len(pair) == 2 {
				object[fmt.Sprint(pair[0])] = pair[1]
			}
		}
		return object, true
	case "$array":
		return readArray(fields)
	}
	return nil, false
}

// readArray leaves an array of a dtype that Go lacks as it came.
func readArray(fields map[string]any) (any, bool) {
	lengths, _ := fields["shape"].([]any)
	shape := make([]int, len(lengths))
	for i, length := range lengths {
		n, _ := length.(int64)
		shape[i] = max(0, int(n))
	}
	dtype := Dtype(fmt.Sprint(fields["dtype"]))
	data, err := base64.StdEncoding.DecodeString(fmt.Sprint(fields["data"]))
	if err != nil || dtype.Size() == 0 || len(data) != Count(shape)*dtype.Size() {
		return nil, false
	}
	return dtype.Nest(data, shape), true
}
