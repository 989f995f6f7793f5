import { writeHeader } from "../../codecs/safetensors/write.js";
import type { CallContext } from "../../ir/backend.js";
import { clientStream, type GrpcRoute, serverStream, unary } from "../../transport/grpc-routes.js";
import type { Services } from "../translator.js";
import { toChunks } from "./chunks.js";
import { type Resolved, resolve } from "./resolve.js";
import { findEntry, requireEntry } from "./stored-file.js";
import { decodeFormat, type Encoding, encodeMetadata } from "./tensor.js";
import { uploadedFile } from "./upload.js";
import { GetTensor, GetTensorInfo, type GetTensorRequest, PutTensor, type TensorChunk } from "./wire.js";

export function grpcRoutes(services: Services): GrpcRoute[] {
  return [
    clientStream(PutTensor, async (messages, context) => {
      const { cid, sizeBytes } = await services.store.put(uploadedFile(messages, services.limits), context);
      return { cid, size: sizeBytes };
    }),
    serverStream(GetTensor, (request, context) => getTensor(request, services, context)),
    unary(GetTensorInfo, async ({ cid }, context) => {
      const { file, member } = await resolve(cid, services, context);
      return {
        cid: file.cid,
        size: file.sizeBytes,
        metadata: encodeMetadata(findEntry(file, member), "SAFETENSORS"),
      };
    }),
  ];
}

async function* getTensor(
  request: GetTensorRequest,
  services: Services,
  context: CallContext,
): AsyncIterable<TensorChunk> {
  const encoding = decodeFormat(request.format, "SAFETENSORS");
  const resolved = await resolve(request.cid, services, context);
  const metadata = encodeMetadata(findEntry(resolved.file, resolved.member), encoding);
  for await (const chunk of toChunks(encode(resolved, encoding)))
    yield { ...chunk, metadata: chunk.offset === 0 ? metadata : null };
}

/** A whole file goes out byte for byte, so that the caller can check it against its CID. */
async function* encode({ file, member }: Resolved, encoding: Encoding): AsyncIterable<Uint8Array> {
  if (encoding === "SAFETENSORS" && member === undefined) {
    yield* file.read();
    return;
  }
  const entry = requireEntry(file, member, `the ${encoding} format`);
  if (encoding === "SAFETENSORS") yield writeHeader([entry]);
  yield* file.read(entry.range);
}
