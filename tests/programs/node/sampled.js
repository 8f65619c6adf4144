// Programs to be probed. Each waits for a line before it starts, and for the end of its input after it has finished.
"use strict";
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

const say = (text) => fs.writeSync(1, `${text}\n`);
const pause = () => fs.readSync(0, Buffer.alloc(1));

function mark(account) {
  say(JSON.stringify(account())), process.umask(0o22);
}

function collect() {
  for (let turn = 0; turn < 4; turn++)
    global.gc();
  say("pausing");
  pause();
}

function leaf(x) {
  return (x * 31 + 7) % 1009;
}

function few(x) {
  return leaf(x) + 1;
}

class Point {
  constructor(x) {
    this.x = leaf(x);
  }
}

function text(x) {
  return /(\d)+7/.test(`item ${x}`) ? JSON.stringify({ x }).length : 0;
}

function recurse(depth) {
  return depth ? recurse(depth - 1) + 1 : leaf(depth);
}

// Calls of many targets are not inlined, and `few` gets more arguments than it takes.
const steps = [few, text, recurse, (x) => new Point(x).x];

function middle(items, seen) {
  let sum = 0;
  for (let index = 0; index < 64; index++) {
    seen.set(`key ${index}`, sum);
    sum += steps[index % 4](index % 8, index, sum);
  }
  return sum + items.map(few).length;
}

function compute(turns) {
  const items = Array.from({ length: 50 }, (_, index) => index);
  const seen = new Map();
  let sum = 0;
  while (turns--)
    sum += middle(items, seen);
  return sum;
}

// V8's profiler loses frames around short calls, and does not say which inlined function is innermost. So these spend
// their time in long loops, which a call of many targets keeps from being inlined. Their lengths follow no rhythm.
function multiply(turns) {
  let value = 1;
  while (turns--)
    value = Math.imul(value, 31) & 0xffff | 1;
  return value;
}

function divide(turns) {
  let value = 1;
  while (turns--)
    value = (value + turns) % 1009;
  return value;
}

const loops = [multiply, divide];
const spend = (which, weight) => loops[which](Math.floor(weight * 10000 * (1 + Math.random())));

class Ledger {
  constructor() {
    this.sum = spend(0, 3);
  }

  get balance() {
    return this.sum + spend(1, 2);
  }
}

function* entries() {
  yield spend(0, 6);
}

function nest(depth) {
  return (depth ? nest(depth - 1) : 0) + spend(1, 1);
}

function branch() {
  return new Ledger().balance + [...entries()].length + nest(1) + [1, 2].map((weight) => spend(1, weight)).length;
}

// Gives the CPU time since its last call. A virtual machine's stall can count as that, so no turn counts for much.
let spent = 0;
function cpuSeconds() {
  const before = spent;
  spent = process.cpuUsage().user / 1e6;
  return Math.min(spent - before, 0.02);
}

const cases = {
  marks() {
    require("./tiers").descend(mark, false);
    pause(); // for the tracer, since that code is about to be given up
    require("./tiers").descend(mark, true);
  },
  work(seconds = 0.4) {
    for (let left = Number(seconds); left > 0; left -= cpuSeconds())
      compute(100);
  },
  tree() {
    for (let left = 0.6; left > 0; left -= cpuSeconds())
      for (let turn = 0; turn < 20; turn++)
        branch();
  },
  // By the time of the pause, the collector has moved every function and freed its old page.
  moved() {
    require("./tiers").descend(mark, false);
    collect();
  },
  // The same, and the code that inlined some of them has been freed too.
  freed() {
    require("./tiers").descend(mark, true);
    collect();
  },
  // Functions of other names come and go, and the collector keeps moving those that stay.
  churn() {
    for (let turn = 0; turn < 30; turn++) {
      const name = `f${turn}`;
      const source = `(function ${name}(then) {${"\n".repeat(turn)}then(); })`;
      global.gc();
      require("vm").runInThisContext(source, { filename: `${name}.js` })(() => process.umask(turn));
    }
    say("pausing");
    pause();
  },
  nap() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
  },
};

if (isMainThread && process.argv[2] === "worker") {
  new Worker(__filename, { argv: process.argv.slice(3) });
} else {
  say("ready");
  pause();
  cases[process.argv[2]](...process.argv.slice(3));
  say("done");
  pause();
}
