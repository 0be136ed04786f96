package plain

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// Dtype is NumPy's name for an element type.
type Dtype string

var sizes = map[Dtype]int{
	"bool": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint8": 1, "uint16": 2, "uint32": 4,
	"uint64": 8, "float16": 2, "float32": 4, "float64": 8,
}

// Size is the bytes in one element, or 0 for an unknown dtype.
func (d Dtype) Size() int { return sizes[d] }

func (d Dtype) isSigned() bool { return strings.HasPrefix(string(d), "int") }

// Count is the number of elements in a shape.
func Count(shape []int) int {
	count := 1
	for _, length := range shape {
		count *= length
	}
	return count
}

// Nest reads little-endian elements as nested lists.
func (d Dtype) Nest(data []byte, shape []int) any {
	if len(shape) == 0 {
		return d.read(data)
	}
	list, stride := make([]any, shape[0]), Count(shape[1:])*d.Size()
	for i := range list {
		list[i] = d.Nest(data[i*stride:], shape[1:])
	}
	return list
}

func (d Dtype) read(data []byte) any {
	var word [8]byte
	size := copy(word[:], data[:d.Size()])
	bits := binary.LittleEndian.Uint64(word[:])
	switch {
	case d == "bool":
		return bits != 0
	case d == "float16":
		return fromHalf(bits)
	case d == "float32":
		return float64(math.Float32frombits(uint32(bits)))
	case d == "float64":
		return math.Float64frombits(bits)
	case d.isSigned():
		unused := 64 - 8*size
		return int64(bits<<unused) >> unused
	}
	return narrow(bits)
}

func fromHalf(bits uint64) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		size = math.Inf(1)
	case exponent == 31:
		size = math.NaN()
	}
	if bits>>15 == 1 {
		return -size
	}
	return size
}

// Append writes nested lists of this shape. It refuses what an integer dtype would round or wrap.
// It does not write float16.
func (d Dtype) Append(data []byte, value any, shape []int) (_ []byte, err error) {
	if len(shape) == 0 {
		bits, err := d.bitsOf(value)
		return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+d.Size()], err
	}
	list, isList := value.([]any)
	if !isList || len(list) != shape[0] {
		return nil, fmt.Errorf("expected shape %v, got %.80v", shape, fmt.Sprint(value))
	}
	for i := 0; i < len(list) && err == nil; i++ {
		data, err = d.Append(data, list[i], shape[1:])
	}
	return data, err
}

func (d Dtype) bitsOf(value any) (uint64, error) {
	var (
		bits  uint64
		float float64
		whole = true
	)
	switch v := value.(type) {
	case bool:
		if v {
			bits, float = 1, 1
		}
	case int64:
		bits, float = uint64(v), float64(v)
	case uint64:
		bits, float = v, float64(v)
	case float64:
		bits, float, whole = uint64(int64(v)), v, v == math.Trunc(v) && math.Abs(v) < 1<<63
	default:
		return 0, fmt.Errorf("expected a number, got %.80v", fmt.Sprint(value))
	}
	width, negative := 8*d.Size(), float < 0
	fits := !negative && bits>>width == 0
	switch {
	case d == "float32":
		return uint64(math.Float32bits(float32(float))), nil
	case d == "float64":
		return math.Float64bits(float), nil
	case d == "bool":
		fits = bits <= 1
	case d.isSigned() && negative:
		fits = int64(bits)>>(width-1) == -1
	case d.isSigned():
		fits = bits>>(width-1) == 0
	}
	if !whole || !fits {
		return 0, fmt.Errorf("%v does not fit in %s", value, d)
	}
	return bits, nil
}
