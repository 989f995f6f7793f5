// Calls an upstream over gRPC, through grpc-js.

import * as grpc from "@grpc/grpc-js";
import type { CallContext } from "../../../ir/backend.js";
import { FerryError, readingReply } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import type { Messages, ReplyStream, WireHeaders, WireReply, WireRequest } from "../../../ir/relay/wire.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { andThen, promised } from "../../../support/eventually.js";
import type { Address } from "../../address.js";
import { FollowedCredentials } from "../../security/client-tls.js";
import { unreachable } from "../../upstream-error.js";
import { type GrpcMethod, type Outgoing, outgoing } from "../method.js";
import { WINDOW_BYTES } from "../window.js";
import { manyReplies, oneReply } from "./calls.js";
import type { CallPlan } from "./client-call.js";
import { metadataOf } from "./metadata.js";
import { RelayedWatch } from "./relayed-watch.js";
import { ReplyWatch, type Watch } from "./reply-watch.js";

type Requests<T> = AsyncIterable<Partial<T>> | Iterable<Partial<T>>;

// grpc-js prints its own lines on stderr, which would break up a log of JSON lines.
if (!process.env.GRPC_VERBOSITY && !process.env.GRPC_NODE_VERBOSITY)
  grpc.setLogVerbosity(grpc.logVerbosity.NONE);

/** One channel to one upstream. Every method rejects with a FerryError that says whose fault it is. */
export class GrpcClient {
  readonly #channel: grpc.Channel;
  readonly #limits: Limits;
  readonly #credentials: FollowedCredentials;
  readonly #access: Address["access"];

  constructor(address: Address, limits: Limits) {
    this.#access = address.access;
    this.#credentials = new FollowedCredentials(address);
    this.#limits = limits;
    this.#channel = new grpc.Channel(channelTarget(address), this.#credentials, {
      "grpc.max_receive_message_length": limits.maxMessageBytes,
      "grpc.default_authority": address.virtualHost ?? (address.ip && address.authority),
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

  unary<Req, Res>(method: GrpcMethod<Req, Res>, request: Partial<Req>, context: CallContext): Promise<Res> {
    return promised(() =>
      andThen(
        inSlices(context, () => outgoing(method.request, request)),
        (message) => oneReply(this.#plan(method.path, context), message),
      ),
    ).then((reply) => inSlices(context, () => readingReply(() => method.response.decode(reply))));
  }

  async clientStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    requests: Requests<Req>,
    context: CallContext,
  ): Promise<Res> {
    const reply = await oneReply(this.#plan(method.path, context), encoded(method, requests));
    return inSlices(context, () => readingReply(() => method.response.decode(reply)));
  }

  /** Whoever keeps a reply of a stream charges for it. */
  async *serverStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    request: Partial<Req>,
    context: CallContext,
  ): AsyncIterable<Res> {
    const message = outgoing(method.request, request);
    for await (const reply of manyReplies(this.#plan(method.path, context), message))
      yield readingReply(() => method.response.decode(reply));
  }

  async *bidiStream<Req, Res>(
    method: GrpcMethod<Req, Res>,
    requests: Requests<Req>,
    context: CallContext,
  ): AsyncIterable<Res> {
    for await (const reply of manyReplies(this.#plan(method.path, context), encoded(method, requests)))
      yield readingReply(() => method.response.decode(reply));
  }

  /** See `Relay.send`. */
  async relay(
    { path, headers, body }: WireRequest<Uint8Array | Messages>,
    context: CallContext,
    stream?: ReplyStream,
  ): Promise<WireReply> {
    if (body instanceof Uint8Array) {
      const watch = new RelayedWatch(this.#access);
      return watch.reply(await oneReply(this.#plan(path, context, watch, headers), body));
    }
    const watch = new RelayedWatch(this.#access, stream);
    const plan = this.#plan(path, context, watch, headers);
    // A stream's messages can be read only once, so none is until there is a connection. From then on it counts as sent.
    await this.reach(context);
    try {
      for await (const message of manyReplies(plan, body)) await stream?.write(message);
    } catch (error) {
      throw error instanceof FerryError ? error.with({ sent: true }) : error;
    }
    return watch.reply();
  }

  #plan(
    path: string,
    context: CallContext,
    watch: Watch = new ReplyWatch(context, this.#access),
    relayed?: WireHeaders,
  ): CallPlan {
    const metadata = metadataOf(context, this.#access, relayed);
    return { channel: this.#channel, path, metadata, context, watch, limits: this.#limits };
  }

  /** Sends an empty message. Any answer but UNIMPLEMENTED shows that the server has the method. */
  async hasMethod({ path }: { readonly path: string }, context: CallContext): Promise<boolean> {
    try {
      await oneReply(this.#plan(path, context), new Uint8Array());
      return true;
    } catch (error) {
      if (!(error instanceof FerryError) || !error.sent) throw error;
      return error.code !== "UNIMPLEMENTED";
    }
  }

  /** Resolves once there is a connection: all that can be learned from a server with no status call. */
  async reach(context: CallContext): Promise<void> {
    const channel = this.#channel;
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
    this.#channel.close();
    this.#credentials.destroySockets();
  }
}

function channelTarget({ authority, socketPath, ip }: Address): string {
  if (socketPath) return `unix:${socketPath}`;
  if (!ip) return `dns:${authority}`;
  const port = /:(\d+)$/.exec(authority)?.[1] ?? 443;
  return ip.includes(":") ? `ipv6:[${ip}]:${port}` : `ipv4:${ip}:${port}`;
}

async function* encoded<Req>(
  method: GrpcMethod<Req, unknown>,
  requests: Requests<Req>,
): AsyncIterable<Outgoing> {
  for await (const request of requests) yield outgoing(method.request, request);
}
