import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "vitest";
import { tensor } from "../../src/ir/make-tensor.js";
import { soleSignature, UNKNOWN_MODEL } from "../../src/ir/signature.js";
import { bento } from "../../src/translators/bento/index.js";
import { callGrpc, loadProtos } from "../peers/grpc.js";
import { mapValues } from "../peers/tensor.js";
import { clientFor, context, listenerFor } from "./bento-mindspore-support.js";

const SERVICE = loadProtos("bento")["bentoml.grpc.v1.BentoService"];
const NDARRAY = "bentoml.io.NumpyNdarray";
const MULTIPART = "bentoml.io.Multipart";
const call = async (address, content) =>
  (await callGrpc(address, SERVICE.Call, { api_name: "m", ...content })).reply;

function toValue(value) {
  if (value === null) return {};
  if (Array.isArray(value)) return { listValue: { values: value.map(toValue) } };
  if (typeof value === "object") return { structValue: { fields: mapValues(value, toValue) } };
  return { [{ string: "stringValue", number: "numberValue", boolean: "boolValue" }[typeof value]]: value };
}
const fromStruct = ({ fields }) =>
  mapValues(fields, (value) =>
    value.structValue ? fromStruct(value.structValue) : (value.stringValue ?? value.boolValue ?? null),
  );

describe("the listener", () => {
  it.each([
    [{ float_values: [1] }, "float32", []],
    [{ int64_values: [1, 2, 3] }, "int64", [3]],
    [{ dtype: 4, shape: [-1, 2], int32_values: [1, 2, 3, 4, 5, 6] }, "int32", [3, 2]],
    [{ dtype: 3 }, "bool", [0]],
  ])("reads %j as %s %j", async (ndarray, dtype, shape) => {
    const { address, calls } = await listenerFor(bento);
    await call(address, { ndarray });
    expect(calls).toMatchObject([{ model: "m", inputs: [{ name: "", value: { dtype, shape } }] }]);
  });

  it("reads one value as a list where the signature has a rank", async () => {
    const signatures = soleSignature({ inputs: [{ name: "x", shape: [-1] }], outputs: [] });
    const { address } = await listenerFor(bento, { describe: async () => ({ signatures }) });
    expect((await call(address, { ndarray: { float_values: [7] } })).ndarray.shape).toEqual([1]);
  });

  it("keeps a lone part's name, a NUL and a leading BOM", async () => {
    const ndarray = { dtype: 8, shape: [2], string_values: [Buffer.from("\ufeffa"), Buffer.from("b\0c")] };
    const reply = await call((await listenerFor(bento)).address, {
      multipart: { fields: { x: { ndarray } } },
    });
    expect(reply.multipart.fields.x.ndarray).toMatchObject(ndarray);
  });

  it.each([
    [{ ndarray: { dtype: 1, double_values: [1] } }, status.INVALID_ARGUMENT, /"x".*double_values/],
    [{ ndarray: { float_values: [1], int32_values: [1] } }, status.INVALID_ARGUMENT, /"x".*int32_values/],
    [{ ndarray: { shape: [-1, -1], float_values: [1] } }, status.INVALID_ARGUMENT, /"x".*inferred/],
    [{ ndarray: { shape: [-1, 2], float_values: [1] } }, status.INVALID_ARGUMENT, /"x".*inferred/],
    [{ ndarray: { shape: [3], float_values: [1] } }, status.INVALID_ARGUMENT, /"x" has shape \[3\]/],
    [{ ndarray: { string_values: [Buffer.of(0xff)] } }, status.INVALID_ARGUMENT, /"x".*UTF-8/],
    [{}, status.INVALID_ARGUMENT, /"x" has no content/],
  ])("refuses the part %j", async (x, code, message) => {
    const { address, calls } = await listenerFor(bento);
    await expect(call(address, { multipart: { fields: { x } } })).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
    expect(calls).toEqual([]);
  });

  it("advertises widened dtypes, no shapes, and one spec for all parts", async () => {
    const signatures = soleSignature({
      inputs: [{ name: "x", dtype: "uint8", shape: [1, 4] }],
      outputs: [
        { name: "a", dtype: "int64" },
        { name: "b", dtype: "float32" },
      ],
    });
    const { address } = await listenerFor(bento, {
      list: async () => ["m"],
      describe: async () => ({ signatures }),
    });
    const [{ name, input, output }] = (await callGrpc(address, SERVICE.ServiceMetadata, {})).reply.apis;
    const args = { dtype: null, shape: null, enforce_dtype: false, enforce_shape: false };
    expect([name, input.descriptor_id, output.descriptor_id]).toEqual(["m", NDARRAY, MULTIPART]);
    expect(fromStruct(input.attributes)).toEqual({ args: { ...args, dtype: "uint32" } });
    expect(fromStruct(output.attributes)).toEqual({
      args: { a: { id: NDARRAY, args }, b: { id: NDARRAY, args } },
    });
  });

  it("names the setting when it has no models to list", async () => {
    await expect(callGrpc((await listenerFor(bento)).address, SERVICE.ServiceMetadata, {})).rejects.toThrow(
      '"routes"',
    );
  });
});

describe("the client", () => {
  const connect = (handlers) => clientFor(bento.upstreams["bento+grpc"], SERVICE, handlers);
  const request = { model: "m", inputs: [{ name: "x", value: tensor("uint8", [2], [1, 255]) }] };

  it("sends a lone input as an ndarray, unless the signature wants its name", async () => {
    const seen = [];
    const client = await connect({
      Call: ({ request }, respond) => seen.push(request) && respond(null, request),
    });
    await client.infer(request, context);
    await client.infer({ ...request, signature: { inputs: [], outputs: [], keyedInputs: true } }, context);
    const ndarray = { dtype: 6, shape: [2], uint32_values: [1, 255] };
    expect(seen).toMatchObject([{ api_name: "m", ndarray }, { multipart: { fields: { x: { ndarray } } } }]);
  });

  it("describes from ServiceMetadata, with only enforced shapes", async () => {
    const args = {
      a: { id: NDARRAY, args: { dtype: "float32", shape: [-1, 4], enforce_shape: true } },
      b: { id: NDARRAY, args: { dtype: "str160", shape: [1], enforce_shape: false } },
      c: { id: NDARRAY, args: { dtype: null, shape: null } },
    };
    const input = { descriptor_id: MULTIPART, attributes: toValue({ args }).structValue };
    const client = await connect({
      ServiceMetadata: (_, respond) => respond(null, { apis: [{ name: "m", input, output: {} }] }),
    });
    expect((await client.describe({ model: "m" }, context)).signatures.get("")).toEqual({
      inputs: [
        { name: "a", dtype: "float32", shape: [-1, 4] },
        { name: "b", dtype: "string" },
        { name: "c" },
      ],
      outputs: [],
      keyedInputs: true,
      keyedOutputs: false,
    });
    expect(await client.list(context)).toEqual(["m"]);
    await expect(client.status({ model: "other" }, context)).rejects.toMatchObject({
      code: "NOT_FOUND",
      fault: "upstream",
    });
  });

  it("does without ServiceMetadata", async () => {
    const client = await connect({});
    expect([await client.describe({ model: "m" }, context), await client.list(context)]).toEqual([
      UNKNOWN_MODEL,
      [],
    ]);
  });

  it.each([
    ["INTERNAL", "given 'api_name' is not defined in svc", "NOT_FOUND", "upstream"],
    ["INVALID_ARGUMENT", "Expecting ndarray of shape (1, 4)", "INVALID_ARGUMENT", "caller"],
    ["INVALID_ARGUMENT", "Unsupported dtype 'int8' for response message", "INVALID_ARGUMENT", "upstream"],
  ])("maps %s: %s", async (sent, details, code, fault) => {
    const client = await connect({ Call: (_, respond) => respond({ code: status[sent], details }) });
    await expect(client.infer(request, context)).rejects.toMatchObject({ code, fault, message: details });
  });

  it("blames an empty reply on the upstream", async () => {
    const client = await connect({ Call: (_, respond) => respond(null, {}) });
    await expect(client.infer(request, context)).rejects.toMatchObject({
      code: "INTERNAL",
      fault: "upstream",
    });
  });
});
