// Finds or installs Go and grpcurl.
import { findGrpcurl, goVariables } from "../../../scripts/go-tools.mjs";

export default function setUp() {
  return { ...goVariables(), GRPCURL: findGrpcurl() };
}
