// A process that answers every protocol with the tensors that it decoded from the request.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { byBytes } from "../wire/by-bytes.mjs";
import { frame, HTTP2_OPTIONS, unframe, WINDOW_BYTES } from "../wire/grpc.mjs";
import { GRPC, REST } from "../wire/protocols.mjs";
import { outputsOf, WORKLOADS } from "../workloads.mjs";
import { METADATA } from "./upstream-metadata.mjs";

const UNIMPLEMENTED = 12;
const HEADERS = { ":status": 200, "content-type": "application/grpc" };

function echo(protocol, model, request) {
  return protocol.toReply(outputsOf(model, protocol.fromRequest(request, WORKLOADS[model].dtype)), request);
}

const methods = new Map(
  [
    ...Object.values(GRPC).map((each) => ({
      ...each,
      answer: (request) => echo(each, each.modelOf(request), request),
    })),
    ...METADATA,
  ].map(({ path, request, reply, answer }) => [
    path,
    byBytes((body) => frame(reply.encode(answer(request.decode(unframe(body)))))),
  ]),
);

const routes = new Map(
  Object.values(REST).flatMap((each) =>
    Object.keys(WORKLOADS).map((model) => [
      each.pathOf(model),
      byBytes((body) => each.reply.encode(echo(each, model, each.request.decode(body)))),
    ]),
  ),
);

function whenRead(stream, use) {
  const chunks = [];
  stream.on("data", (chunk) => chunks.push(chunk)).on("end", () => use(chunks));
}

const grpc = createHttp2Server(HTTP2_OPTIONS)
  .on("session", (session) => session.setLocalWindowSize(WINDOW_BYTES))
  .on("stream", (stream, headers) => {
    // A proxy that is stopped resets its streams.
    stream.on("error", () => {});
    whenRead(stream, (chunks) => {
      if (stream.closed) return;
      const answer = methods.get(headers[":path"]);
      if (!answer) return stream.respond({ ...HEADERS, "grpc-status": UNIMPLEMENTED }, { endStream: true });
      stream.respond(HEADERS, { waitForTrailers: true });
      stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 })).end(answer(chunks));
    });
  });

const rest = createServer({ keepAliveTimeout: 0 }, (request, reply) =>
  whenRead(request, (chunks) =>
    reply.setHeader("content-type", "application/json").end(routes.get(request.url)(chunks)),
  ),
);

await Promise.all([grpc, rest].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
console.log(`gRPC 127.0.0.1:${grpc.address().port}\nREST 127.0.0.1:${rest.address().port}`);
