// Package rigline is the Go client of a Rigline server: environments to step, and curricula that
// adapt them to a policy.
//
// Values outside a tensor are plain data: nil, bool, int64, uint64 (only beyond int64), float64,
// string, []any and map[string]any. Any Go numbers, slices and string-keyed maps may be sent.
// Tasks, epochs and reports are the protocol's own messages, from package riglinepb.
package rigline

import (
	"context"
	"math"
	"reflect"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"rigline.invalid/rigline/internal/plain"
	pb "rigline.invalid/rigline/riglinepb"
)

// Client is a connection to one server. It is safe for concurrent use.
type Client struct {
	address      string
	conn         *grpc.ClientConn
	environments pb.EnvironmentServiceClient
	curricula    pb.CurriculumServiceClient
	policies     pb.PolicyServiceClient
	server       *pb.ListEnvironmentsResponse
}

var printable = regexp.MustCompile(`^[ -~]*$`)

// Connect connects to a running server at "HOST:PORT" or "unix:PATH". The token may be empty.
// The options come after the client's own, so WithTLS takes the place of plain text.
func Connect(ctx context.Context, address, token string, options ...grpc.DialOption) (*Client, error) {
	sent := headers{"rigline-version": Version}
	if token = strings.TrimSpace(token); !printable.MatchString(token) {
		return nil, fail("invalid_argument", "A token must be printable ASCII characters.")
	} else if token != "" {
		sent["authorization"] = "Bearer " + token
	}
	c := &Client{address: address}
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(sent),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithChainUnaryInterceptor(c.unary),
	}, options...)...)
	if err != nil {
		return nil, fail("invalid_argument", "Cannot connect to %q: %v", address, err)
	}
	c.conn, c.environments = conn, pb.NewEnvironmentServiceClient(conn)
	c.curricula, c.policies = pb.NewCurriculumServiceClient(conn), pb.NewPolicyServiceClient(conn)
	if c.server, err = c.environments.ListEnvironments(ctx, &pb.ListEnvironmentsRequest{}); err == nil {
		err = c.checkVersions()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// Close ends every call and stream.
func (c *Client) Close() error { return c.conn.Close() }

// Conn serves riglinepb's clients, for the calls that this package does not wrap.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

type headers map[string]string

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (headers) RequireTransportSecurity() bool { return false }

func (c *Client) unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if err := c.checkFields(request.(proto.Message)); err != nil {
		return err
	}
	var trailer metadata.MD
	if err := invoke(ctx, method, request, reply, conn, append(options, grpc.Trailer(&trailer))...); err != nil {
		return c.translate(ctx, err, trailer)
	}
	return nil
}

// Environment says what to run. Only ID is needed.
type Environment struct {
	// ID is such as "cartpole" or "gym:Acrobot-v1".
	ID     string
	Kwargs map[string]any
	// Success is a rule such as "terminated" or map[string]any{"info": KEY}.
	Success         any
	MaxEpisodeSteps uint32
	// Wrappers is a wrapper set, as a list of maps.
	Wrappers any
}

func (e Environment) messages() (*pb.EnvironmentRef, *pb.Wrappers, error) {
	ref := &pb.EnvironmentRef{Id: e.ID, MaxEpisodeSteps: e.MaxEpisodeSteps}
	wrappers, err := wrappersMessage(e.Wrappers)
	if err == nil {
		ref.KwargsJson, err = jsonText("Kwargs", e.Kwargs)
	}
	if err == nil {
		ref.SuccessJson, err = jsonText("Success", e.Success)
	}
	if proto.Size(ref) == 0 {
		ref = nil
	}
	return ref, wrappers, err
}

func wrappersMessage(wrappers any) (*pb.Wrappers, error) {
	text, err := jsonText("Wrappers", wrappers)
	if text == "" {
		return nil, err
	}
	return &pb.Wrappers{Json: text}, nil
}

// jsonText gives "" for nil.
func jsonText(name string, value any) (string, error) {
	v := reflect.ValueOf(value)
	if value == nil || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.IsNil() {
		return "", nil
	}
	text, err := plain.Marshal(value)
	if err != nil {
		return "", fail("invalid_argument", "Cannot send %s: %v.", name, err)
	}
	return text, nil
}

// Describe gives an environment's spaces and step limit.
func (c *Client) Describe(ctx context.Context, env Environment) (Description, error) {
	ref, _, err := env.messages()
	if err != nil {
		return Description{}, err
	}
	response, err := c.environments.DescribeEnvironment(ctx, &pb.DescribeEnvironmentRequest{Environment: ref})
	if err != nil {
		return Description{}, err
	}
	return readDescription(response.Description)
}

// Task is a named task.
type Task struct {
	ID         string
	Attributes map[string]any
}

// Tasks lists an environment's named tasks. One whose tasks are only seeds has none.
func (c *Client) Tasks(ctx context.Context, env Environment) ([]Task, error) {
	ref, _, err := env.messages()
	if err != nil {
		return nil, err
	}
	response, err := c.environments.ListTasks(ctx, &pb.ListTasksRequest{Environment: ref})
	var tasks []Task
	var r reader
	for _, task := range response.GetTasks() {
		tasks = append(tasks, Task{task.Id, r.object(task.AttributesJson)})
	}
	if err != nil {
		return nil, err
	}
	return tasks, r.err
}

// Seeds selects the tasks with these seeds.
func Seeds(seeds ...uint64) *pb.TaskSelection {
	selection := &pb.TaskSelection{}
	for _, seed := range seeds {
		selection.Seeds = append(selection.Seeds, &pb.SeedRange{First: seed, Last: seed})
	}
	return selection
}
