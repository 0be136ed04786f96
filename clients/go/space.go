package rigline

import (
	"strings"

	"rigline.invalid/rigline/internal/plain"
	pb "rigline.invalid/rigline/riglinepb"
)

// Description is what an environment says about itself.
type Description struct {
	Name                          string
	ObservationSpace, ActionSpace Space
	// StepLimit is 0 where the environment declares none.
	StepLimit int
	Metadata  map[string]any
}

// Space is the values that an observation or an action can take. Kind says which fields are set.
type Space struct {
	// Kind is the name of a field of the protocol's Space, such as "box" or "multi_discrete".
	Kind string
	// Dtype, such as "float32", and Shape are set for the four kinds of tensor.
	Dtype string
	Shape []int
	// Low and High are a box's bounds, one for each element, row-major.
	Low, High []any
	// N and Start are a discrete's or a multi_discrete's choices, one for each element.
	N, Start []int64
	// Keys are a dict's, in the order of Spaces.
	Keys []string
	// Spaces are the parts of a dict, a tuple or a one_of; a sequence's feature; or a graph's node
	// and then any edge.
	Spaces []Space
	Text   *pb.TextSpace
	Tools  []*pb.Tool
}

// reader keeps the first error in decoding one message.
type reader struct{ err error }

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fail("internal", "Cannot read the server's answer: "+format+".", args...)
	}
}

func (r *reader) json(text string) any {
	value, err := plain.Unmarshal(text)
	if err != nil {
		r.failf("%v", err)
	}
	return value
}

// object gives nil for "".
func (r *reader) object(text string) (object map[string]any) {
	if text != "" {
		object, _ = r.json(text).(map[string]any)
	}
	return object
}

func readDescription(message *pb.Description) (Description, error) {
	var r reader
	description := Description{
		Name:             message.GetName(),
		ObservationSpace: r.space(message.GetObservationSpace()),
		ActionSpace:      r.space(message.GetActionSpace()),
		StepLimit:        int(message.GetStepLimit()),
		Metadata:         r.object(message.GetMetadataJson()),
	}
	return description, r.err
}

func (r *reader) space(message *pb.Space) Space {
	switch kind := message.GetKind().(type) {
	case *pb.Space_Box:
		space := tensorSpace("box", kind.Box.Dtype, kind.Box.Shape)
		dtype, flat := plain.Dtype(space.Dtype), []int{plain.Count(space.Shape)}
		if size := flat[0] * dtype.Size(); dtype.Size() == 0 || len(kind.Box.Low) != size || len(kind.Box.High) != size {
			r.failf("a box's bounds do not fit its dtype and shape")
			return space
		}
		space.Low, space.High = dtype.Nest(kind.Box.Low, flat).([]any), dtype.Nest(kind.Box.High, flat).([]any)
		return space
	case *pb.Space_Discrete:
		space := tensorSpace("discrete", kind.Discrete.Dtype, nil)
		space.N, space.Start = []int64{kind.Discrete.N}, []int64{kind.Discrete.Start}
		return space
	case *pb.Space_MultiDiscrete:
		space := tensorSpace("multi_discrete", kind.MultiDiscrete.Dtype, kind.MultiDiscrete.Shape)
		space.N, space.Start = kind.MultiDiscrete.Nvec, kind.MultiDiscrete.Start
		return space
	case *pb.Space_MultiBinary:
		return tensorSpace("multi_binary", pb.Dtype_DTYPE_INT8, kind.MultiBinary.Shape)
	case *pb.Space_Text:
		return Space{Kind: "text", Text: kind.Text}
	case *pb.Space_Dict:
		return Space{Kind: "dict", Keys: kind.Dict.Keys, Spaces: r.spaces(kind.Dict.Spaces...)}
	case *pb.Space_Tuple:
		return Space{Kind: "tuple", Spaces: r.spaces(kind.Tuple.Spaces...)}
	case *pb.Space_Sequence:
		return Space{Kind: "sequence", Spaces: r.spaces(kind.Sequence.Feature)}
	case *pb.Space_OneOf:
		return Space{Kind: "one_of", Spaces: r.spaces(kind.OneOf.Spaces...)}
	case *pb.Space_Graph:
		return Space{Kind: "graph", Spaces: r.spaces(kind.Graph.Node, kind.Graph.Edge)}
	case *pb.Space_Json:
		return Space{Kind: "json"}
	case *pb.Space_AgentAction:
		return Space{Kind: "agent_action", Tools: kind.AgentAction.Tools}
	}
	r.failf("a space is of a kind that this client does not know, so upgrade it")
	return Space{}
}

func (r *reader) spaces(messages ...*pb.Space) (spaces []Space) {
	for _, message := range messages {
		if message != nil {
			spaces = append(spaces, r.space(message))
		}
	}
	return spaces
}

func tensorSpace(kind string, dtype pb.Dtype, shape []uint32) Space {
	name := strings.ToLower(strings.TrimPrefix(dtype.String(), "DTYPE_"))
	return Space{Kind: kind, Dtype: name, Shape: convert[int](shape)}
}

func convert[To, From int | uint32](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
