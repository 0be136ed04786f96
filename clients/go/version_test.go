package rigline

import (
	"strings"
	"testing"

	pb "rigline.invalid/rigline/riglinepb"
)

func TestAFieldThatTheServerWouldIgnoreIsRefused(t *testing.T) {
	known := []string{"LanesRequest.3", "Reset.1"}
	c := &Client{server: &pb.ListEnvironmentsResponse{ServerVersion: "0.1.10", KnownFields: known}}
	reset := &pb.Reset{Lanes: []uint32{0}}
	request := &pb.LanesRequest{Request: &pb.LanesRequest_Reset_{Reset_: reset}}
	if err := c.checkFields(request); err != nil {
		t.Fatal(err)
	}
	reset.Groups = []string{"a"}
	err := c.checkFields(request)
	if CodeOf(err) != "version_mismatch" || !strings.Contains(err.Error(), "upgrade the server") {
		t.Errorf("got %v", err)
	}
}
