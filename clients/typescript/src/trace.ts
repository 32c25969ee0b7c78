import { AsyncLocalStorage } from "node:async_hooks";

import { headerOf, type Message } from "./message.js";

export type TraceInjector = (headers: Record<string, string>) => void;

let injector: TraceInjector | undefined;
const handled = new AsyncLocalStorage<Message>();

/** Names the function that adds the current trace to headers. */
export function setTraceInjector(inject: TraceInjector | undefined): void {
  injector = inject;
}

export function continuing<T>(message: Message, handler: () => T): T {
  return handled.run(message, handler);
}

/** The event's own trace comes first, then the injector's, then that of the message being handled. */
export function withTrace(headers: Readonly<Record<string, string>>): Record<string, string> {
  if ("traceparent" in headers) return { ...headers };
  const trace: Record<string, string> = {};
  injector?.(trace);
  const message = handled.getStore();
  if (message && !("traceparent" in trace)) {
    for (const name of ["traceparent", "tracestate"]) {
      const value = headerOf(message, name);
      if (value) trace[name] = value;
    }
  }
  return { ...trace, ...headers };
}
