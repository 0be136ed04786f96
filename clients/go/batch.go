package rigline

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rigline.invalid/rigline/internal/plain"
	pb "rigline.invalid/rigline/riglinepb"
)

// Batch is some rows of a space's values. Read it by row, or a whole leaf at once with Tensor.
type Batch struct {
	space  Space
	rows   int
	leaves []leaf
}

type leaf struct {
	path  string
	space Space
	// A tensor has data, and any other leaf has values.
	data   []byte
	values []any
}

func leavesOf(space Space, path string) (leaves []leaf) {
	if space.Kind != "dict" && space.Kind != "tuple" {
		return []leaf{{path: strings.TrimPrefix(path, "."), space: space}}
	}
	for i, part := range space.Spaces {
		key := strconv.Itoa(i)
		if space.Kind == "dict" {
			key = space.Keys[i]
		}
		leaves = append(leaves, leavesOf(part, path+"."+key)...)
	}
	return leaves
}

func (s Space) rowSize() int { return plain.Count(s.Shape) * plain.Dtype(s.Dtype).Size() }

func (r *reader) batch(space Space, message *pb.Batch, rows int) Batch {
	leaves, columns := leavesOf(space, ""), message.GetColumns()
	if len(columns) != len(leaves) {
		r.failf("a batch has %d columns, not %d", len(columns), len(leaves))
		return Batch{}
	}
	for i, column := range columns {
		leaf := &leaves[i]
		leaf.data = column.Data
		for _, text := range column.Texts {
			if leaf.space.Kind == "text" {
				leaf.values = append(leaf.values, text)
			} else {
				leaf.values = append(leaf.values, r.json(text))
			}
		}
		if len(leaf.data) != rows*leaf.space.rowSize() || leaf.space.Dtype == "" && len(leaf.values) != rows {
			r.failf("the column %q does not have %d rows", leaf.path, rows)
			return Batch{}
		}
	}
	return Batch{space, rows, leaves}
}

// Len is the number of rows.
func (b Batch) Len() int { return b.rows }

// Row gives one row as plain data. A tensor is nested lists, and a discrete is an int64.
func (b Batch) Row(row int) any {
	next := 0
	var read func(space Space) any
	read = func(space Space) any {
		switch space.Kind {
		case "dict":
			object := make(map[string]any, len(space.Keys))
			for i, key := range space.Keys {
				object[key] = read(space.Spaces[i])
			}
			return object
		case "tuple":
			list := make([]any, len(space.Spaces))
			for i, part := range space.Spaces {
				list[i] = read(part)
			}
			return list
		}
		leaf := b.leaves[next]
		next++
		if space.Dtype == "" {
			return leaf.values[row]
		}
		return plain.Dtype(space.Dtype).Nest(leaf.data[row*space.rowSize():], space.Shape)
	}
	return read(b.space)
}

// Element is a Go type that is also a dtype. Read float16 with Row.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Tensor gives one leaf's elements, row first. The path is the leaf's keys joined with ".", or ""
// for a space that is itself a tensor. T must be the leaf's dtype.
func Tensor[T Element](b Batch, path string) ([]T, error) {
	dtype := fmt.Sprintf("%T", *new(T))
	var others []string
	for _, leaf := range b.leaves {
		if leaf.path == path && leaf.space.Dtype == dtype {
			return elements[T](leaf.data), nil
		}
		if leaf.space.Dtype != "" {
			others = append(others, fmt.Sprintf("%s at %q", leaf.space.Dtype, leaf.path))
		}
	}
	return nil, fail("invalid_argument", "There is no %s at %q. The tensors are %v.", dtype, path, others)
}

func elements[T Element](data []byte) []T {
	values := make([]T, len(data)/binary.Size(*new(T)))
	// It fails only on a short buffer.
	_, _ = binary.Decode(data, binary.LittleEndian, values)
	return values
}

// actionsMessage takes a slice with one action for each row.
func actionsMessage(space Space, actions any, rows int) (*pb.Batch, error) {
	data, err := plain.From(actions)
	list, _ := data.([]any)
	if err == nil && len(list) != rows {
		err = fmt.Errorf("expected a slice of %d, one for each lane, got %.80v", rows, fmt.Sprint(actions))
	}
	batch := &pb.Batch{}
	if err == nil {
		err = addColumns(batch, space, list)
	}
	if err != nil {
		return nil, fail("invalid_action", "Invalid action: %v.", err)
	}
	return batch, nil
}

func addColumns(batch *pb.Batch, space Space, rows []any) error {
	if space.Kind != "dict" && space.Kind != "tuple" {
		column, err := columnOf(space, rows)
		batch.Columns = append(batch.Columns, column)
		return err
	}
	for i, part := range space.Spaces {
		parts := make([]any, len(rows))
		for row, value := range rows {
			var found bool
			if parts[row], found = partOf(space, value, i); !found {
				return fmt.Errorf("expected a %s of %d parts %v, got %.80v", space.Kind, len(space.Spaces), space.Keys, fmt.Sprint(value))
			}
		}
		if err := addColumns(batch, part, parts); err != nil {
			return err
		}
	}
	return nil
}

func partOf(space Space, value any, index int) (any, bool) {
	if list, _ := value.([]any); space.Kind == "tuple" && len(list) == len(space.Spaces) {
		return list[index], true
	}
	if object, _ := value.(map[string]any); len(object) > 0 && len(object) == len(space.Keys) {
		part, found := object[space.Keys[index]]
		return part, found
	}
	return nil, false
}

func columnOf(space Space, rows []any) (*pb.Column, error) {
	if space.Dtype == "" {
		return textColumn(space, rows)
	}
	// A Box action may travel in any dtype, and Go has no float16.
	dtype := plain.Dtype(strings.Replace(space.Dtype, "float16", "float32", 1))
	data, err := dtype.Append(nil, rows, slices.Concat([]int{len(rows)}, space.Shape))
	code := pb.Dtype(pb.Dtype_value["DTYPE_"+strings.ToUpper(string(dtype))])
	return &pb.Column{Dtype: code, Shape: convert[uint32](space.Shape), Data: data}, err
}

func textColumn(space Space, rows []any) (_ *pb.Column, err error) {
	texts := make([]string, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		if text, isText := rows[i].(string); space.Kind != "text" {
			texts[i], err = plain.Marshal(rows[i])
		} else if isText {
			// Protobuf would end the whole stream over one stray byte.
			texts[i] = strings.ToValidUTF8(text, "\uFFFD")
		} else {
			err = fmt.Errorf("expected a string, got %.80v", fmt.Sprint(rows[i]))
		}
	}
	return &pb.Column{Texts: texts}, err
}
