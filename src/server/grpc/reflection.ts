import type { handleBidiStreamingCall, MethodDefinition, Server } from "@grpc/grpc-js";
import { loadSync, type PackageDefinition } from "@grpc/proto-loader";
import { protoPath as healthProto } from "grpc-health-check";
import { lazy, lazyPackage } from "../../util/lazy.js";

type Method = MethodDefinition<unknown, unknown> & {
  readonly handle: handleBidiStreamingCall<unknown, unknown>;
};

const METHOD = "ServerReflectionInfo";
const library = lazyPackage<typeof import("@grpc/reflection")>("@grpc/reflection");

/** Indexing the protos takes longer than the rest of a start, so it waits for a call. */
export function addReflection(server: Server, protos: PackageDefinition): void {
  const methods = lazy(() => methodsFor({ ...protos, ...loadSync(healthProto) }));
  for (const version of ["v1", "v1alpha"]) {
    const path = `/grpc.reflection.${version}.ServerReflection/${METHOD}`;
    const method = () => methods().get(path) as Method;
    server.register(
      path,
      ((call) => method().handle(call)) as Method["handle"],
      (response) => method().responseSerialize(response),
      (bytes) => method().requestDeserialize(bytes),
      "bidi",
    );
  }
}

function methodsFor(protos: PackageDefinition): Map<string, Method> {
  // Each definition lists all the files that it was loaded with, and each list would be decoded.
  const byFiles = new Map(
    Object.entries(protos).map((entry) => [entry[1].fileDescriptorProtos, entry]),
  );
  const methods = new Map<string, Method>();
  new (library().ReflectionService)(Object.fromEntries(byFiles.values())).addToServer({
    addService(service, handlers) {
      const method = { ...service[METHOD], handle: handlers[METHOD] } as Method;
      methods.set(method.path, method);
    },
  });
  return methods;
}
