package rigline

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"

	pb "rigline.invalid/rigline/riglinepb"
)

// Autoreset is what happens to a lane whose episode has ended. These are Gymnasium's modes.
type Autoreset = pb.Autoreset

const (
	// NextStep ignores the lane's next action, and gives its first observation.
	NextStep = pb.Autoreset_AUTORESET_NEXT_STEP
	// SameStep gives the next first observation at once, and the last one in Final.
	SameStep = pb.Autoreset_AUTORESET_SAME_STEP
	// Disabled makes a step on the lane an error until it is reset.
	Disabled = pb.Autoreset_AUTORESET_DISABLED
)

// VectorEnv is many lanes of one environment. Goroutines that name different lanes do not wait for
// each other. A reset or step whose context ends may still happen: only its result is dropped.
type VectorEnv struct {
	Description
	lanes  int
	stream *stream
}

// Env is one environment, which never resets by itself.
type Env struct {
	Description
	vector *VectorEnv
}

// MakeVec opens lanes. They outlive ctx, until Close.
func (c *Client) MakeVec(ctx context.Context, env Environment, lanes int, mode Autoreset) (*VectorEnv, error) {
	ref, wrappers, err := env.messages()
	if err != nil {
		return nil, err
	}
	return c.open(ctx, &pb.Open{Environment: ref, Wrappers: wrappers, Autoreset: mode}, lanes)
}

// Make opens one environment. It outlives ctx, until Close.
func (c *Client) Make(ctx context.Context, env Environment) (*Env, error) {
	return single(c.MakeVec(ctx, env, 1, Disabled))
}

func single(vector *VectorEnv, err error) (*Env, error) {
	if err != nil {
		return nil, err
	}
	return &Env{vector.Description, vector}, nil
}

func (c *Client) open(ctx context.Context, open *pb.Open, lanes int) (*VectorEnv, error) {
	if lanes < 1 || lanes > math.MaxInt32 {
		return nil, fail("invalid_argument", "A stream cannot hold %d lanes.", lanes)
	}
	open.Lanes = uint32(lanes)
	v := &VectorEnv{lanes: lanes, stream: c.newStream()}
	response, err := v.stream.ask(ctx, &pb.LanesRequest{Request: &pb.LanesRequest_Open{Open: open}})
	if err == nil {
		v.Description, err = readDescription(response.GetOpened())
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// Start says how episodes begin. Its zero value is an unseeded reset.
type Start struct {
	// Seeds is empty, or has an entry for each row, which may be nil.
	Seeds []*uint64
	// Options go to the environment. The key "task" picks a named task.
	Options map[string]any
	// Groups is empty, or has a key for each row. Episodes with one key have the same task, seed
	// and wrappers, on any stream.
	Groups []string
}

// Seeded starts each row with its seed.
func Seeded(seeds ...uint64) (start Start) {
	for _, seed := range seeds {
		start.Seeds = append(start.Seeds, &seed)
	}
	return start
}

// Reset starts new episodes on the lanes named, or on all.
func (v *VectorEnv) Reset(ctx context.Context, start Start, lanes ...int) (Steps, error) {
	options, err := jsonText("Options", start.Options)
	if err = cmp.Or(err, v.checkLanes(lanes)); err != nil {
		return Steps{}, err
	}
	reset := &pb.Reset{Lanes: convert[uint32](lanes), OptionsJson: options, Groups: start.Groups}
	for _, seed := range start.Seeds {
		value, seeded := uint64(0), byte(0)
		if seed != nil {
			value, seeded = *seed, 1
		}
		reset.Seeds = binary.LittleEndian.AppendUint64(reset.Seeds, value)
		reset.Seeded = append(reset.Seeded, seeded)
	}
	return v.advance(ctx, &pb.LanesRequest{Request: &pb.LanesRequest_Reset_{Reset_: reset}})
}

// Step takes a slice with an action for each of the lanes named, or for all: []int for a discrete
// space, [][]float32 for a box, []string for an agent. Three faults in a row on a lane are an error.
func (v *VectorEnv) Step(ctx context.Context, actions any, lanes ...int) (Steps, error) {
	batch, err := actionsMessage(v.ActionSpace, actions, cmp.Or(len(lanes), v.lanes))
	if err = cmp.Or(v.checkLanes(lanes), err); err != nil {
		return Steps{}, err
	}
	step := &pb.Step{Lanes: convert[uint32](lanes), Actions: batch}
	return v.advance(ctx, &pb.LanesRequest{Request: &pb.LanesRequest_Step{Step: step}})
}

// Close frees the lanes. Calls that are still waiting fail with the code "cancelled".
func (v *VectorEnv) Close() { v.stream.end(fail("cancelled", "This stream is closed.")) }

func (v *VectorEnv) checkLanes(lanes []int) error {
	for _, lane := range lanes {
		if lane < 0 || lane >= v.lanes {
			return fail("invalid_argument", "There is no lane %d: the stream has %d.", lane, v.lanes)
		}
	}
	return nil
}

func (v *VectorEnv) advance(ctx context.Context, request *pb.LanesRequest) (Steps, error) {
	response, err := v.stream.ask(ctx, request)
	if err != nil {
		return Steps{}, err
	}
	return readSteps(v.ObservationSpace, response.GetSteps())
}

// Reset starts a new episode.
func (e *Env) Reset(ctx context.Context, start Start) (Step, error) {
	return onlyRow(e.vector.Reset(ctx, start))
}

// Step takes one action.
func (e *Env) Step(ctx context.Context, action any) (Step, error) {
	return onlyRow(e.vector.Step(ctx, []any{action}))
}

// Close frees the environment.
func (e *Env) Close() { e.vector.Close() }

func onlyRow(steps Steps, err error) (Step, error) {
	if err != nil {
		return Step{}, err
	}
	return steps.Row(0), nil
}
