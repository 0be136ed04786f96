package rigline

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "rigline.invalid/rigline/riglinepb"
)

// Policy is an ONNX model, a Model, Random or a Callback.
type Policy interface {
	ref(ctx context.Context, c *Client) (*pb.PolicyRef, error)
}

// ONNX is a model's bytes, which are uploaded.
type ONNX []byte

// Model names a model that the server's operator configured.
type Model string

// Random takes uniformly random actions.
type Random struct{}

// Callback gives a slice with an action for each row. It runs on the caller's goroutine, and its
// error ends the call and is returned as it is.
type Callback func(ctx context.Context, query Query) (actions any, err error)

// Query asks a Callback for actions.
type Query struct {
	Observations Batch
	// Lanes has each row's lane, and EpisodeStarts says whether its episode has just begun.
	Lanes         []int
	EpisodeStarts []bool
}

func (o ONNX) ref(ctx context.Context, c *Client) (*pb.PolicyRef, error) {
	response, err := c.policies.UploadPolicy(ctx, &pb.UploadPolicyRequest{Onnx: o})
	if err != nil {
		return nil, err
	}
	return Model(response.Model).ref(ctx, c)
}

func (m Model) ref(context.Context, *Client) (*pb.PolicyRef, error) {
	return &pb.PolicyRef{Kind: &pb.PolicyRef_Model{Model: string(m)}}, nil
}

func (Random) ref(context.Context, *Client) (*pb.PolicyRef, error) {
	return &pb.PolicyRef{Kind: &pb.PolicyRef_Random{Random: true}}, nil
}

func (Callback) ref(context.Context, *Client) (*pb.PolicyRef, error) {
	return &pb.PolicyRef{Kind: &pb.PolicyRef_Callback{Callback: true}}, nil
}

// policyRef gives nil for no policy, which the server refuses where it needs one.
func (c *Client) policyRef(ctx context.Context, policy Policy) (*pb.PolicyRef, error) {
	if policy == nil {
		return nil, nil
	}
	return policy.ref(ctx, c)
}

// Scoring holds an evaluation's options. Each zero value is the server's default.
type Scoring struct {
	Episodes uint32
	// Deterministic makes a model take the arg-max or the mean.
	Deterministic bool
	// Seed seeds the policy's sampling.
	Seed uint64
}

// Evaluate scores a policy, and changes nothing. Tasks may be nil.
func (c *Client) Evaluate(ctx context.Context, env Environment, tasks *pb.TaskSelection, policy Policy, how Scoring) (*pb.Evaluation, error) {
	ref, wrappers, err := env.messages()
	if err != nil {
		return nil, err
	}
	response, err := c.evaluate(ctx, &pb.EvaluateStart{Environment: ref, Wrappers: wrappers, Tasks: tasks}, policy, how)
	return response.GetEvaluation(), err
}

func (c *Client) evaluate(ctx context.Context, start *pb.EvaluateStart, policy Policy, how Scoring) (_ *pb.EvaluateResponse, err error) {
	start.Episodes, start.Deterministic, start.Seed = how.Episodes, how.Deterministic, how.Seed
	if start.Policy, err = c.policyRef(ctx, policy); err != nil {
		return nil, err
	}
	return conversation[pb.EvaluateRequest, pb.EvaluateResponse]{
		open:  c.policies.Evaluate,
		start: &pb.EvaluateRequest{Request: &pb.EvaluateRequest_Start{Start: start}},
		answer: func(answer *pb.PolicyAnswer) *pb.EvaluateRequest {
			return &pb.EvaluateRequest{Request: &pb.EvaluateRequest_Answer{Answer: answer}}
		},
		isResult: func(r *pb.EvaluateResponse) bool {
			return r.GetEvaluation() != nil || r.GetCurriculumEvaluation() != nil
		},
		policy: policy,
	}.run(ctx, c)
}

// conversation is a call that starts some work, answers its queries, and gets one result.
type conversation[Request, Response any] struct {
	open             func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Request, Response], error)
	start            *Request
	answer           func(*pb.PolicyAnswer) *Request
	isResult         func(*Response) bool
	policy, baseline Policy
}

type reply interface {
	GetError() *pb.Error
	GetQuery() *pb.PolicyQuery
}

func (t conversation[Request, Response]) run(ctx context.Context, c *Client) (*Response, error) {
	if err := c.checkFields(any(t.start).(proto.Message)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := t.open(ctx)
	if err != nil {
		return nil, c.translate(ctx, err, nil)
	}
	// After a failure to send, Recv gives the cause.
	_ = call.Send(t.start)
	var spaces Description
	for {
		response, err := call.Recv()
		if err != nil {
			return nil, c.translate(ctx, err, call.Trailer())
		}
		switch said := any(response).(reply); {
		case said.GetError() != nil:
			return nil, inBand(said.GetError())
		case t.isResult(response):
			return response, nil
		case said.GetQuery() != nil:
			actions, err := t.act(ctx, &spaces, said.GetQuery())
			if err != nil {
				return nil, err
			}
			_ = call.Send(t.answer(&pb.PolicyAnswer{Actions: actions}))
		}
	}
}

func (t conversation[Request, Response]) act(ctx context.Context, spaces *Description, query *pb.PolicyQuery) (_ *pb.Batch, err error) {
	if query.Description != nil {
		if *spaces, err = readDescription(query.Description); err != nil {
			return nil, err
		}
	}
	callback, _ := t.policy.(Callback)
	if query.Baseline {
		callback, _ = t.baseline.(Callback)
	}
	if callback == nil {
		return nil, fail("invalid_policy", "The Callback is nil.")
	}
	var r reader
	observations := r.batch(spaces.ObservationSpace, query.Observations, len(query.Lanes))
	if r.err != nil {
		return nil, r.err
	}
	actions, err := callback(ctx, Query{observations, convert[int](query.Lanes), elements[bool](query.EpisodeStarts)})
	if err != nil {
		return nil, err
	}
	return actionsMessage(spaces.ActionSpace, actions, len(query.Lanes))
}
