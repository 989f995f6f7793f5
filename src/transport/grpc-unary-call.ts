import { type ChannelInterface, type Metadata, status as Status } from "@grpc/grpc-js";
import type { CallContext } from "../ir/backend.js";
import { badReply, failureOf, tellReplyHeaders } from "./grpc-failure.js";

/**
 * One request and one reply, straight on the channel. grpc-js's Client adds a stack trace, an emitter and a chain
 * of interceptors to each call, which nothing here uses.
 */
export function unaryCall(
  channel: ChannelInterface,
  path: string,
  request: Buffer,
  metadata: Metadata,
  context: CallContext,
): Promise<Buffer> {
  const { signal, deadlineMs = Number.POSITIVE_INFINITY } = context;
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const call = channel.createCall(path, deadlineMs, undefined, null, undefined);
    const cancel = (): void => call.cancelWithStatus(Status.CANCELLED, "Cancelled on client");
    let headers: Metadata | undefined;
    let reply: Buffer | undefined;
    call.start(metadata, {
      onReceiveMetadata(received): void {
        headers = received;
        tellReplyHeaders(context, received);
      },
      onReceiveMessage(message: Buffer): void {
        if (reply) {
          reject(badReply("Too many responses received"));
          cancel();
        }
        reply = message;
        call.startRead();
      },
      onReceiveStatus(status): void {
        signal.removeEventListener("abort", cancel);
        if (status.code !== Status.OK) reject(signal.aborted ? signal.reason : failureOf(status, headers));
        else if (reply) resolve(reply);
        else reject(badReply("No message received"));
      },
    });
    signal.addEventListener("abort", cancel);
    call.startRead();
    call.sendMessageWithContext({}, request);
    call.halfClose();
  });
}
