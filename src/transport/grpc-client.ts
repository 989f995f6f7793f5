import { once } from "node:events";
import type { Writable } from "node:stream";
import * as grpc from "@grpc/grpc-js";
import type { CallContext } from "../ir/backend.js";
import { bytesOf } from "../ir/bytes.js";
import { type ErrorCode, FerryError, invalid, quote, readingReply, STATUS_CODES } from "../ir/error.js";
import type { Limits } from "../ir/limits.js";
import type { Address } from "./address.js";
import { FollowedCredentials } from "./client-tls.js";
import { WINDOW_BYTES } from "./grpc-bounded-server.js";
import type { GrpcMethod } from "./grpc-method.js";
import { scrub, upstreamError } from "./upstream-error.js";

type Messages<T> = AsyncIterable<Partial<T>> | Iterable<Partial<T>>;
type Respond = (error: grpc.ServiceError | null, reply?: Buffer) => void;

const asBytes = (bytes: Buffer): Buffer => bytes;

/** One channel to one upstream. Every method rejects with a FerryError that says whose fault it is. */
export class GrpcClient {
  readonly #client: grpc.Client;
  readonly #credentials: FollowedCredentials;
  readonly #access: Address["access"];

  constructor(address: Address, limits: Limits) {
    this.#access = address.access;
    this.#credentials = new FollowedCredentials(address);
    this.#client = new grpc.Client(channelTarget(address), this.#credentials, {
      "grpc.max_receive_message_length": limits.maxMessageBytes,
      ...(address.ip && { "grpc.default_authority": address.authority }),
      "grpc.enable_channelz": 0,
      "grpc.enable_retries": 0,
      "grpc.enable_http_proxy": 0,
      "grpc.use_local_subchannel_pool": 1,
      // Calls fail at once between attempts to reconnect, and the default wait grows to two minutes.
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 1000,
      "grpc-node.flow_control_window": WINDOW_BYTES,
    });
  }

  async unary<Req, Res>(
    method: GrpcMethod<Req, Res>,
    request: Partial<Req>,
    context: CallContext,
  ): Promise<Res> {
    const bytes = method.request.encode(request);
    return oneReply(method, context, (respond) =>
      this.#client.makeUnaryRequest(
        method.path,
        bytesOf,
        asBytes,
        bytes,
        metadataOf(context, this.#access),
        optionsOf(context),
        respond,
      ),
    );
  }

  async clientStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    requests: Messages<Req>,
    context: CallContext,
  ): Promise<Res> {
    const failed = new AbortController();
    return oneReply(
      method,
      { ...context, signal: AbortSignal.any([context.signal, failed.signal]) },
      (respond) => {
        const call = this.#client.makeClientStreamRequest(
          method.path,
          bytesOf,
          asBytes,
          metadataOf(context, this.#access),
          optionsOf(context),
          respond,
        );
        send(call, method, requests).catch((error: unknown) => failed.abort(error));
        return call;
      },
    );
  }

  async *serverStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    request: Partial<Req>,
    context: CallContext,
  ): AsyncIterable<Res> {
    const bytes = method.request.encode(request);
    yield* manyReplies(method, context, () =>
      this.#client.makeServerStreamRequest(
        method.path,
        bytesOf,
        asBytes,
        bytes,
        metadataOf(context, this.#access),
        optionsOf(context),
      ),
    );
  }

  async *bidiStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    requests: Messages<Req>,
    context: CallContext,
  ): AsyncIterable<Res> {
    const failed = new AbortController();
    yield* manyReplies(
      method,
      { ...context, signal: AbortSignal.any([context.signal, failed.signal]) },
      () => {
        const call = this.#client.makeBidiStreamRequest(
          method.path,
          bytesOf,
          asBytes,
          metadataOf(context, this.#access),
          optionsOf(context),
        );
        send(call, method, requests).catch((error: unknown) => failed.abort(error));
        return call;
      },
    );
  }

  /** Resolves once there is a connection: all that can be learned from a server with no status call. */
  async reach(context: CallContext): Promise<void> {
    const channel = this.#client.getChannel();
    for (;;) {
      context.signal.throwIfAborted();
      const state = channel.getConnectivityState(true);
      if (state === grpc.connectivityState.READY) return;
      if (state === grpc.connectivityState.TRANSIENT_FAILURE || state === grpc.connectivityState.SHUTDOWN)
        throw unreachable();
      await new Promise((resolve) => channel.watchConnectivityState(state, Date.now() + 100, resolve));
    }
  }

  close(): void {
    this.#client.close();
    this.#credentials.destroySockets();
  }
}

function channelTarget({ authority, socketPath, ip }: Address): string {
  if (socketPath) return `unix:${socketPath}`;
  if (!ip) return `dns:${authority}`;
  const port = /:(\d+)$/.exec(authority)?.[1] ?? 443;
  return ip.includes(":") ? `ipv6:[${ip}]:${port}` : `ipv4:${ip}:${port}`;
}

function oneReply<Res>(
  method: Pick<GrpcMethod<unknown, Res>, "response">,
  { signal, onReplyHeaders }: CallContext,
  start: (respond: Respond) => grpc.ClientUnaryCall,
): Promise<Res> {
  signal.throwIfAborted();
  return new Promise<Buffer>((resolve, reject) => {
    const cancel = (): void => call.cancel();
    const call = start((error, reply) => {
      signal.removeEventListener("abort", cancel);
      if (error) reject(signal.aborted ? signal.reason : failureOf(error));
      else resolve(reply as Buffer);
    });
    const failureOf = watch(call, onReplyHeaders);
    signal.addEventListener("abort", cancel);
  }).then((reply) => readingReply(() => method.response.decode(reply)));
}

async function* manyReplies<Res>(
  method: Pick<GrpcMethod<unknown, Res>, "response">,
  { signal, onReplyHeaders }: CallContext,
  start: () => grpc.ClientReadableStream<Buffer>,
): AsyncIterable<Res> {
  signal.throwIfAborted();
  const call = start();
  const failureOf = watch(call, onReplyHeaders);
  const cancel = (): void => call.cancel();
  signal.addEventListener("abort", cancel);
  // Cancelling a call that nobody reads any more still emits an error.
  call.on("error", () => {});
  try {
    for await (const reply of call) yield readingReply(() => method.response.decode(reply));
  } catch (error) {
    if (signal.aborted) throw signal.reason;
    throw error instanceof FerryError ? error : failureOf(error as grpc.ServiceError);
  } finally {
    signal.removeEventListener("abort", cancel);
    cancel();
  }
}

/** Writes with back-pressure, and stops early when the server has already answered. */
async function send<Req>(
  call: Writable,
  method: Pick<GrpcMethod<Req, unknown>, "request">,
  requests: Messages<Req>,
): Promise<void> {
  const ended = new AbortController();
  call.once("status", () => ended.abort());
  for await (const request of requests) {
    if (ended.signal.aborted) return;
    if (!call.write(method.request.encode(request)))
      await once(call, "drain", { signal: ended.signal }).catch(() => {});
  }
  call.end();
}

function metadataOf({ headers }: CallContext, access: Address["access"]): grpc.Metadata {
  const metadata = new grpc.Metadata();
  for (const [name, values] of Object.entries({ ...headers, ...access?.headers() }))
    for (const value of [values ?? []].flat()) {
      if (/[^ -~]/.test(value))
        throw invalid(`the header ${quote(name)} is not printable ASCII, which is all that gRPC carries`);
      metadata.add(name, value);
    }
  return metadata;
}

function optionsOf({ deadlineMs }: CallContext): grpc.CallOptions {
  return { deadline: deadlineMs };
}

function unreachable(cause?: unknown): FerryError {
  return new FerryError("UNAVAILABLE", "the upstream cannot be reached", { fault: "upstream", cause });
}

/** Gives the reader of the call's errors. grpc-js ignores the content type, and reads a web page's first bytes as a message's length. */
function watch(
  call: Pick<grpc.ClientUnaryCall, "on">,
  onReplyHeaders: CallContext["onReplyHeaders"],
): (error: grpc.ServiceError) => FerryError {
  let type = "application/grpc";
  call.on("metadata", (headers) => {
    type = String(headers.get("content-type")[0] ?? type);
    onReplyHeaders?.(
      Object.fromEntries(Object.entries(headers.getMap()).map(([name, value]) => [name, String(value)])),
    );
  });
  return (error) => {
    const found = failure(error);
    return found.tooLarge && !type.startsWith("application/grpc")
      ? upstreamError("INTERNAL", `bad reply from the upstream: it is ${quote(type)}, not gRPC`)
      : found;
  };
}

function failure(error: grpc.ServiceError): FerryError {
  const code = (STATUS_CODES[error.code] ?? "UNKNOWN") as ErrorCode;
  const text = error.details ?? "";
  if (code === "UNAVAILABLE" && /^(No connection established|Name resolution failed)/.test(text))
    return unreachable(error);
  // Nobody here cancelled, so the server dropped the call, as one does when it is stopped.
  if (code === "CANCELLED" || /^(Received RST_STREAM|Bandwidth exhausted)/.test(text))
    return upstreamError("UNAVAILABLE", `the upstream dropped the call: ${text}`);
  if (code === "DEADLINE_EXCEEDED" && /^Deadline exceeded after/.test(text))
    return upstreamError(code, "the upstream did not answer in time");
  // grpc-js's code for these would read as a server that lacks the method.
  if (code === "UNIMPLEMENTED" && /^(No message received|Too many responses received)/.test(text))
    return upstreamError("INTERNAL", `bad reply from the upstream: ${text}`);
  if (code === "RESOURCE_EXHAUSTED" && /^Received message larger than max/.test(text))
    return new FerryError(code, scrub(text), { fault: "upstream", sent: true, tooLarge: true });
  return upstreamError(code, text);
}
