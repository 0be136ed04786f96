package rigline

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Version is the release of Rigline that this client belongs to.
const Version = "0.3.0"

// oldestServer is the first release that says which fields it knows.
const oldestServer = "0.2.0"

func isLater(version, than string) bool {
	var a, b [3]int
	// What follows the numbers, or is missing from them, does not count.
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &a[0], &a[1], &a[2])
	_, _ = fmt.Sscanf(than, "%d.%d.%d", &b[0], &b[1], &b[2])
	return slices.Compare(a[:], b[:]) > 0
}

func (c *Client) checkVersions() error {
	if oldest := c.server.OldestClient; isLater(oldest, Version) {
		return c.mismatch("needs a client of "+oldest+" or later", "client")
	}
	if isLater(oldestServer, c.server.ServerVersion) {
		return c.mismatch("is older than "+oldestServer, "server")
	}
	return nil
}

// checkFields refuses a request of which the server would ignore a part.
func (c *Client) checkFields(request proto.Message) (err error) {
	if c.server == nil || c.server.ServerVersion == Version {
		return nil
	}
	message := request.ProtoReflect()
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		name := fmt.Sprintf("%s.%d", message.Descriptor().Name(), field.Number())
		switch {
		case !slices.Contains(c.server.KnownFields, name):
			err = c.lacks(fmt.Sprintf("`%s`", field.Name()))
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := 0; i < value.List().Len() && err == nil; i++ {
				err = c.checkFields(value.List().Get(i).Message().Interface())
			}
		default:
			err = c.checkFields(value.Message().Interface())
		}
		return err == nil
	})
	return err
}

func (c *Client) lacks(what string) error {
	if isLater(c.server.ServerVersion, Version) {
		return c.mismatch("does not know "+what, "client")
	}
	return c.mismatch("does not know "+what, "server")
}

func (c *Client) mismatch(problem, older string) error {
	const format = "The server at %s is Rigline %s, which %s. This client is %s: upgrade the %s."
	return fail("version_mismatch", format, c.address, c.server.ServerVersion, problem, Version, older)
}
