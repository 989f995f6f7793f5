import { EventEmitter } from "node:events";
import { readdirSync } from "node:fs";
import type { MethodDefinition, ServiceDefinition, UntypedServiceImplementation } from "@grpc/grpc-js";
import { libraryMethod } from "./grpc-method.js";
import type { GrpcRoute } from "./grpc-routes.js";

type Answer = (request: Uint8Array) => Uint8Array;

/** Server reflection over every schema under `folder`. They are parsed for it on first use. */
export function reflectionRoutes(folder: string): GrpcRoute[] {
  let loading: Promise<Map<string, Answer>> | undefined;
  return ["v1", "v1alpha"].map((version) => {
    const path = `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
    async function* handle(requests: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
      loading ??= loadAnswers(folder);
      const answer = (await loading).get(path) as Answer;
      for await (const request of requests) yield answer(request);
    }
    return { path, type: "bidi", handle };
  });
}

async function loadAnswers(folder: string): Promise<Map<string, Answer>> {
  const [{ load }, { ReflectionService }, { protoPath }] = await Promise.all([
    import("@grpc/proto-loader"),
    import("@grpc/reflection"),
    import("grpc-health-check"),
  ]);
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".proto"),
  );
  const answers = new Map<string, Answer>();
  // The library can only add itself to a server, so this stands in for one and keeps its handlers.
  new ReflectionService(
    await load([...files, protoPath], { includeDirs: [folder], keepCase: true }),
  ).addToServer({
    addService(definition: ServiceDefinition, implementation: UntypedServiceImplementation): void {
      const { path, request, response } = libraryMethod(
        definition.ServerReflectionInfo as MethodDefinition<object, object>,
      );
      let reply: object = {};
      const stream = Object.assign(new EventEmitter(), { write: (message: object) => (reply = message) });
      (implementation.ServerReflectionInfo as (call: unknown) => void)(stream);
      answers.set(path, (bytes) => {
        stream.emit("data", request.decode(bytes));
        return response.encode(reply);
      });
    },
  });
  return answers;
}
