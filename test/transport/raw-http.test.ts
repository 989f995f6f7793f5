// Requests as they are framed on the wire, each of which must give what the plain one does.
import { once } from "node:events";
import { connect } from "node:net";
import { expect, it } from "vitest";
import { identityModel, writeModel } from "../support/onnx.js";
import { scratchFile, sidecarFor } from "../support/sidecar.js";

const BODY = '{"instances":[1,2]}';
const HEAD = "Host: h\r\nConnection: close\r\n";
const SIZED = `${HEAD}Content-Length: ${BODY.length}\r\n`;
const PATH = "/v1/models/caf%C3%A9:predict";

it("framing does not change the result", async () => {
  const embedded = writeModel(
    scratchFile("m.onnx"),
    identityModel({ name: "x", dtype: "int32", shape: [-1] }),
  );
  const { restAddress } = await sidecarFor({ routes: [{ model: "café", embedded }] });

  async function send(head, bodyAfterContinue = "") {
    const socket = connect(Number(restAddress.split(":")[1]), "127.0.0.1");
    let reply = "";
    socket.on("data", (chunk) => {
      reply += chunk;
      if (reply === "HTTP/1.1 100 Continue\r\n\r\n") socket.write(bodyAfterContinue);
    });
    socket.write(head);
    await once(socket, "close");
    return reply.split("\r\n\r\n").at(-1);
  }

  const replies = {
    plain: await send(`POST ${PATH} HTTP/1.1\r\n${SIZED}\r\n${BODY}`),
    chunked: await send(
      `POST ${PATH} HTTP/1.1\r\n${HEAD}Transfer-Encoding: chunked\r\n\r\n5\r\n${BODY.slice(0, 5)}\r\ne\r\n${BODY.slice(5)}\r\n0\r\n\r\n`,
    ),
    expecting: await send(`POST ${PATH} HTTP/1.1\r\n${SIZED}Expect: 100-continue\r\n\r\n`, BODY),
    slashAndQuery: await send(`POST ${PATH}/?a=1 HTTP/1.1\r\n${SIZED}\r\n${BODY}`),
    oldHttp: await send(`POST ${PATH} HTTP/1.0\r\n${SIZED}\r\n${BODY}`),
  };
  expect(replies).toEqual(
    Object.fromEntries(Object.keys(replies).map((name) => [name, '{"predictions":[1,2]}'])),
  );
});
