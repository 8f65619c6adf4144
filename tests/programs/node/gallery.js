// Programs that wait, run and crash. The tests find lines by the comments at their ends.
"use strict";
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const say = (text) => fs.writeSync(1, `${text}\n`);
const shared = workerData?.shared ?? new Int32Array(new SharedArrayBuffer(16));
const inWorker = (name) => new Worker(__filename, { workerData: { name, shared } });

class OrderError extends Error {}

function refuse() {
  const cause = new TypeError("no such 🦈"); // causing
  throw new OrderError("order 7 was refused", { cause }); // throwing
}

function recurse(depth) {
  return recurse(depth + 1) + 1; // recursing
}

// One function, of (memory 1): i32.const -1; i32.load; drop. It reads past the end.
const TRAPPING = "0061736d010000000104016000000302010005030100010705010166" + "00000a0a010800417f2802001a0b";

function waitAtBottom(account) {
  say(JSON.stringify(account())), say("ready"), Atomics.wait(shared, 0, 0);
}

const cases = {
  tiers() {
    require("./tiers").descend(waitAtBottom, false);
  },
  given_up() {
    require("./tiers").descend(waitAtBottom, true);
  },
  tiers_in_worker() {
    inWorker("tiers");
  },
  hot() {
    say("ready");
    for (let sum = 0; ; sum++) shared[0] = sum; // spinning
  },
  idle() {
    fs.stat("/", () => require("http").createServer().listen(0, "127.0.0.1", () => say("ready")));
  },
  stuck() {
    say("ready");
    Atomics.wait(shared, 2, 0); // waiting
  },
  both_stuck() {
    inWorker("stuck").on("online", () => Atomics.wait(shared, 1, 0));
  },
  worker_stuck() {
    inWorker("stuck");
  },
  sleep() {
    say("ready");
    Atomics.wait(shared, 0, 0, 1e7);
  },
  uncaught() {
    try {
      JSON.parse("{");
    } catch {
      setImmediate(() => refuse());
    }
  },
  caught() {
    for (const action of [() => JSON.parse("{"), refuse]) {
      try {
        action();
      } catch {
        continue;
      }
    }
  },
  async rejected() {
    await null;
    refuse();
  },
  logged() {
    process.on("uncaughtException", () => process.exit(1));
    setImmediate(() => refuse());
  },
  survived() {
    process.on("uncaughtException", () => setImmediate(() => process.exit(3)));
    setImmediate(() => refuse());
  },
  uncaught_at_bottom() {
    require("./tiers").descend(refuse, true);
  },
  uncaught_in_worker() {
    inWorker("uncaught");
  },
  text() {
    throw "only words";
  },
  fault() {
    const addon = { exports: {} };
    process.dlopen(addon, process.argv[3]);
    addon.exports(); // faulting
  },
  exhaust() {
    for (const kept = []; ; )
      kept.push(new Array(10000).fill(kept.length)); // hoarding
  },
  overflow() {
    recurse(0);
  },
  traps() {
    const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(TRAPPING, "hex"))).exports;
    try {
      f();
    } catch (error) {
      say(error.message);
    }
  },
};

cases[isMainThread ? process.argv[2] : workerData.name]();
