package rigline

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "rigline.invalid/rigline/riglinepb"
)

// Error is any failure of Rigline's. Find it with errors.As, or ask CodeOf.
type Error struct {
	// Code is one of those in common.proto, such as "invalid_action".
	Code    string
	Message string
	cause   error
}

func (e *Error) Error() string { return "rigline: " + e.Message }

// Unwrap gives the context's error, where that ended the call.
func (e *Error) Unwrap() error { return e.cause }

// CodeOf gives the code of the Error in err's chain, or "".
func CodeOf(err error) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return ""
}

func fail(code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func inBand(message *pb.Error) error {
	return &Error{Code: message.Code, Message: message.Message}
}

func (c *Client) cancelled(ctx context.Context) error {
	return &Error{"cancelled", fmt.Sprintf("A call to %s was cancelled: %v", c.address, context.Cause(ctx)), ctx.Err()}
}

var statusCodes = map[codes.Code]string{
	codes.Canceled:          "cancelled",
	codes.DeadlineExceeded:  "cancelled",
	codes.ResourceExhausted: "invalid_argument",
	codes.Unauthenticated:   "unauthenticated",
}

func (c *Client) translate(ctx context.Context, err error, trailer metadata.MD) error {
	if ctx.Err() != nil {
		return c.cancelled(ctx)
	}
	if err == io.EOF {
		return fail("unavailable", "The server at %s ended the stream.", c.address)
	}
	got := status.Convert(err)
	if code := trailer.Get("rigline-code"); len(code) > 0 {
		return fail(code[0], "%s", got.Message())
	}
	switch code, known := statusCodes[got.Code()]; {
	case got.Code() == codes.DeadlineExceeded:
		// gRPC may see the deadline pass before the context does.
		return &Error{code, fmt.Sprintf("A call to %s was cancelled: %s", c.address, got.Message()), context.DeadlineExceeded}
	case known:
		return fail(code, "A call to %s failed: %s", c.address, got.Message())
	case got.Code() == codes.Unavailable || c.server == nil:
		return fail("unavailable", "Cannot reach the server at %s: %s", c.address, got.Message())
	case got.Code() == codes.Unimplemented:
		return c.lacks("this call")
	}
	return fail("internal", "A call to %s failed: %s", c.address, got.Message())
}
