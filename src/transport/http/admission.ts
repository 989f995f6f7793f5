import type { IncomingMessage, ServerResponse } from "node:http";
import type { ServerOptions } from "node:https";
import type { Socket } from "node:net";
import type { Admission, AdmissionLimits, Ticket } from "../admission.js";
import type { HttpHandler } from "./api.js";

/** A connection has few at once. A Set would keep closed ones, in its outgrown tables, until a full collection. */
const TICKETS = new WeakMap<Socket, Ticket[]>();

/** Node checks the first two now and then, so a connection may outlast them by up to a second. */
export function httpTimeouts({ transferTimeoutMs, idleTimeoutMs }: AdmissionLimits): ServerOptions {
  return {
    headersTimeout: transferTimeoutMs,
    requestTimeout: transferTimeoutMs,
    connectionsCheckingInterval: Math.min(transferTimeoutMs, 1000),
    handshakeTimeout: transferTimeoutMs,
    keepAliveTimeout: idleTimeoutMs,
  };
}

/** The ticket closes with the response or the connection. */
export function admitHttp(
  admission: Admission,
  { socket }: IncomingMessage,
  response: ServerResponse,
  route: HttpHandler | undefined,
): Ticket {
  const ticket = admission.admit(route?.probe || route?.unmetered);
  const tickets = ticketsOf(socket);
  tickets.push(ticket);
  response.once("close", () => {
    tickets.splice(tickets.indexOf(ticket), 1);
    ticket.close();
  });
  // A quiet socket with nothing left to send is waiting for the model. Node leaves it open if there is a listener.
  response.on("timeout", () => socket.writableLength > 0 && socket.destroy());
  return ticket;
}

/** A pipelined response that is still waiting for its turn gets no event when the connection goes. */
function ticketsOf(socket: Socket): Ticket[] {
  const known = TICKETS.get(socket);
  if (known) return known;
  const tickets: Ticket[] = [];
  TICKETS.set(socket, tickets);
  socket.once("close", () => {
    for (const ticket of tickets) ticket.close();
  });
  return tickets;
}
