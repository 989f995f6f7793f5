import { type CallContext, contextWith, recorded } from "../../../ir/backend.js";
import type { InferRequest } from "../../../ir/call.js";
import { FerryError } from "../../../ir/error.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { type Outgoing, outgoingReply } from "../../../transport/grpc/method.js";
import { type GrpcRoute, unary } from "../../../transport/grpc/server/routes.js";
import type { Services } from "../../translator.js";
import { inferClassified } from "../classification.js";
import { modelRef } from "../metadata.js";
import { settingsOf } from "../settings.js";
import { type ModelInferRequest, type ModelInferResponse, RPC } from "../wire.js";
import { mapInOrder } from "./map-in-order.js";
import { decodeRequest, encodeResponse, type Form, formOf } from "./messages.js";

/** With this many requests unanswered, a stream is not read, so flow control holds its caller back. */
const STREAM_WINDOW = 16;
/** Clients written for models that answer a request many times wait for this mark of the final reply. */
const FINAL = { triton_final_response: { bool_param: true } };

/** One message of a stream, and its call or why it is none. */
interface Read {
  readonly message: ModelInferRequest;
  readonly request: InferRequest | FerryError;
}

/** ModelInfer and ModelStreamInfer. */
export function grpcInfer(services: Services): GrpcRoute[] {
  return [
    unary(RPC.modelInfer, async (message, context) =>
      answer(
        services,
        await inSlices(context, () => decodeRequest(message, services.limits)),
        formOf(message),
        context,
      ),
    ),
    {
      path: RPC.modelStreamInfer.path,
      type: "bidi",
      repliesToEach: true,
      handle: (messages, context) => answerStream(services, messages, context),
    },
  ];
}

/** Most clients read the form that they send: tritonclient only raw, and many hand-written ones only typed. */
async function answer(
  services: Services,
  request: InferRequest,
  sent: Form,
  context: CallContext,
): Promise<ModelInferResponse> {
  const form = settingsOf(services, request).kserveContents === "raw" ? "raw" : sent;
  const response = await inferClassified(services, request, context);
  return inSlices(context, () => encodeResponse(request, response, form));
}

/** Each message has an account of its own, up to when its reply is handed to the listener, which charges for that. */
async function* answerStream(
  services: Services,
  messages: AsyncIterable<Uint8Array>,
  context: CallContext,
): AsyncIterable<Outgoing> {
  const replyTo = streamAnswerer(services);
  const answers = mapInOrder(messages, STREAM_WINDOW, async (bytes) => {
    const memory = context.memory?.part();
    const own = contextWith(context, { memory });
    return { memory, reply: await recorded(context.record?.part(), own, (call) => replyTo(bytes, call)) };
  });
  for await (const { memory, reply } of answers) {
    memory?.close();
    yield reply;
  }
}

/** Gives the function that answers each message of one stream. When that rejects, the stream ends. */
function streamAnswerer(services: Services): (bytes: Uint8Array, own: CallContext) => Promise<Outgoing> {
  const { request: requests, response: wrapped } = RPC.modelStreamInfer;
  const lastOfSequence = new Map<string, Promise<unknown>>();
  let lastRead: Promise<unknown> = Promise.resolve();

  /** A large message is read in slices, and a later one of its sequence must not overtake it. */
  function readInTurn(bytes: Uint8Array, own: CallContext): Promise<Read> {
    const reading = lastRead.then(async (): Promise<Read> => {
      const message = await inSlices(own, () => requests.decode(bytes));
      try {
        return { message, request: await inSlices(own, () => decodeRequest(message, services.limits)) };
      } catch (error) {
        if (!(error instanceof FerryError)) throw error;
        return { message, request: error };
      }
    });
    lastRead = reading.then(ignore, ignore);
    return reading;
  }

  async function answerInTurn({ message, request }: Read, own: CallContext): Promise<ModelInferResponse> {
    if (request instanceof FerryError) throw request;
    const run = (): Promise<ModelInferResponse> => answer(services, request, formOf(message), own);
    if (!request.sequence) return run();
    const key = String(request.sequence.id);
    const turn = lastOfSequence.get(key)?.then(run, run) ?? run();
    lastOfSequence.set(key, turn);
    return turn.finally(() => lastOfSequence.get(key) === turn && lastOfSequence.delete(key));
  }

  async function replyTo(bytes: Uint8Array, own: CallContext): Promise<Outgoing> {
    const read = await readInTurn(bytes, own);
    const { model_name, model_version, id } = read.message;
    own.record?.infers("kserve", model_name);
    // A bare reply has no place for an error, so a failure ends the stream, as it does with MLServer.
    if (settingsOf(services, modelRef(model_name, model_version)).kserveStream === "bare")
      return outgoingReply(RPC.modelInfer.response, await answerInTurn(read, own), own);
    try {
      const reply = await answerInTurn(read, own);
      const infer_response = { ...reply, parameters: { ...reply.parameters, ...FINAL } };
      return await outgoingReply(wrapped, { infer_response }, own);
    } catch (error) {
      if (!(error instanceof FerryError)) throw error;
      own.record?.fail(error);
      // An empty message would read as success.
      const error_message = error.message.toWellFormed() || error.code;
      return wrapped.encode({
        error_message,
        infer_response: { model_name, model_version, id, parameters: FINAL },
      });
    }
  }

  return replyTo;
}

function ignore(): void {}
