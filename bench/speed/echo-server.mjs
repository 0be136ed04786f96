// The transport's limit: a gRPC stream that sends back each message, and does nothing else.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Server, ServerCredentials } from "@grpc/grpc-js";

/** @param {Buffer} bytes */
const same = (bytes) => bytes;
const address = `unix:${join(tmpdir(), `rigline-echo-${process.pid}.sock`)}`;
const server = new Server({ "grpc.enable_channelz": 0 });
/** @param {import("@grpc/grpc-js").ServerDuplexStream<Buffer, Buffer>} call */
const echo = (call) => call.on("data", (bytes) => call.write(bytes)).on("end", () => call.end());
server.register("/Echo/Echo", echo, same, same, "bidi");
server.bindAsync(address, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log(address);
});
process.on("SIGTERM", () => server.forceShutdown());
