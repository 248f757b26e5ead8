// Runs a user's executor module. executor_process.py describes the protocol.
import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { stringify, parse } = JSON;
let exported;

const isReplay = (value) => Boolean(value?.manifest) && typeof value.replay === "function";

function frozen(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

const methods = {
  async load(file, names) {
    exported = await import(pathToFileURL(file).href);
    const usable = names.filter((name) => isReplay(exported[name]) || typeof exported[name] === "function");
    return Object.fromEntries(usable.map((name) => [name, isReplay(exported[name]) ? exported[name].manifest : null]));
  },
  call(name, input) {
    if (input?.variant) frozen(input.source);
    return exported[name](input ?? undefined);
  },
  replay: (name, request, options) => exported[name].replay(request, options),
};

// A socket, since a file stream's blocked read would keep Node from exiting after a crash.
for await (const line of createInterface({ input: new Socket({ fd: 3, writable: false }) })) {
  const { id, method, args } = parse(line);
  let reply;
  try {
    reply = { id, json: stringify(await methods[method](...args)) ?? "null" };
  } catch (error) {
    console.error(error);
    reply = { id, error: error instanceof Error ? String(error) : (stringify(error) ?? "undefined") };
  }
  writeFileSync(4, `${stringify(reply)}\n`);
}
process.exit(0);
