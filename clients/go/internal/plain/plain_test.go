package plain

import (
	"math"
	"reflect"
	"testing"
)

func TestPythonsTypesAreReadAsPlainData(t *testing.T) {
	for text, want := range map[string]any{
		`{"$tuple":[1,1.0]}`: []any{int64(1), 1.0},
		`{"$scalar":{"dtype":"float32","value":{"$float":"inf"}}}`: math.Inf(1),
		`{"$array":{"dtype":"int8","shape":[2,1],"data":"/wI="}}`:  []any{[]any{int64(-1)}, []any{int64(2)}},
		`{"$object":{"repr":"<lock>"}}`:                            "<lock>",
		`{"$map":[[3,"x"],["$int","y"]]}`:                          map[string]any{"3": "x", "$int": "y"},
	} {
		if got, err := Unmarshal(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v and %v, want %#v", text, got, err, want)
		}
	}
}

func TestAWholeFloatStaysAFloat(t *testing.T) {
	if got, _ := Marshal([]any{1, float32(1), 1e21}); got != "[1,1.0,1e+21]" {
		t.Errorf("got %s", got)
	}
}

func TestAnIntegerDtypeRefusesWhatItWouldWrapOrRound(t *testing.T) {
	for dtype, values := range map[Dtype][]any{
		"int8":   {int64(128), int64(-129), 0.5, math.NaN()},
		"uint8":  {int64(256), int64(-1)},
		"int64":  {uint64(1 << 63), math.Inf(1)},
		"uint64": {int64(-1)},
		"bool":   {int64(2), "1"},
	} {
		for _, value := range values {
			if _, err := dtype.Append(nil, value, nil); err == nil {
				t.Errorf("%s took %v", dtype, value)
			}
		}
	}
}
