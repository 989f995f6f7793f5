import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

const FILES = [
  "bento/service.proto",
  "kserve/grpc_service.proto",
  "mindspore/ms_service.proto",
  "tfserving/serving.proto",
];

export const schema = new protobuf.Root();
schema.resolvePath = (_, file) =>
  file.startsWith("google/") ? file : fileURLToPath(new URL(`../../../protos/${file}`, import.meta.url));
schema.loadSync(FILES, { keepCase: true }).resolveAll();

/** A gRPC method's path, and plain protobufjs for its two messages. */
export function methodOf(service, name) {
  const { resolvedRequestType, resolvedResponseType } = schema.lookupService(service).methods[name];
  const codec = (type) => ({
    encode: (message) => type.encode(message).finish(),
    decode: (bytes) => type.decode(bytes),
  });
  return {
    path: `/${service}/${name}`,
    request: codec(resolvedRequestType),
    reply: codec(resolvedResponseType),
  };
}
