package rigline

import (
	"context"
	"sync"

	pb "rigline.invalid/rigline/riglinepb"
)

// stream matches each response to its request, in whatever order they come.
type stream struct {
	client *Client
	// alive ends with the stream, and its cause says why.
	alive    context.Context
	end      context.CancelCauseFunc
	requests chan *pb.LanesRequest

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]chan *pb.LanesResponse
}

func (c *Client) newStream() *stream {
	s := &stream{client: c, requests: make(chan *pb.LanesRequest), waiting: map[uint32]chan *pb.LanesResponse{}}
	s.alive, s.end = context.WithCancelCause(context.Background())
	go s.receive()
	return s
}

func (s *stream) receive() {
	call, err := s.client.environments.Lanes(s.alive)
	if err != nil {
		s.end(s.client.translate(s.alive, err, nil))
		return
	}
	go s.send(call)
	for {
		response, err := call.Recv()
		if err != nil {
			s.end(s.client.translate(s.alive, err, call.Trailer()))
			return
		}
		s.mu.Lock()
		if answer := s.waiting[response.Id]; answer != nil {
			answer <- response
			delete(s.waiting, response.Id)
		}
		s.mu.Unlock()
	}
}

// send has a goroutine of its own, because a Send may block and takes no context.
func (s *stream) send(call pb.EnvironmentService_LanesClient) {
	for {
		select {
		case request := <-s.requests:
			// After a failure here, Recv gives the cause.
			_ = call.Send(request)
		case <-s.alive.Done():
			return
		}
	}
}

func (s *stream) ask(ctx context.Context, request *pb.LanesRequest) (*pb.LanesResponse, error) {
	if ctx.Err() != nil {
		return nil, s.client.cancelled(ctx)
	}
	if err := s.client.checkFields(request); err != nil {
		return nil, err
	}
	answer := make(chan *pb.LanesResponse, 1)
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	request.Id, s.waiting[id] = id, answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()
	for unsent := s.requests; ; {
		select {
		case unsent <- request:
			unsent = nil
		case response := <-answer:
			if failure := response.GetError(); failure != nil {
				return nil, inBand(failure)
			}
			return response, nil
		case <-ctx.Done():
			return nil, s.client.cancelled(ctx)
		case <-s.alive.Done():
			return nil, context.Cause(s.alive)
		}
	}
}
