// A process that passes gRPC messages on unread. Only grpc-js's size limit differs from its defaults.
import { Client, credentials, Server, ServerCredentials } from "@grpc/grpc-js";
import { GRPC } from "../wire/protocols.mjs";

const options = { "grpc.max_receive_message_length": -1 };
const same = (bytes) => bytes;
const client = new Client(`127.0.0.1:${process.argv[2]}`, credentials.createInsecure(), options);
const server = new Server(options);

for (const { path } of Object.values(GRPC))
  server.register(
    path,
    (call, done) => client.makeUnaryRequest(path, same, same, call.request, done),
    same,
    same,
    "unary",
  );

server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`gRPC 127.0.0.1:${port}`);
});
