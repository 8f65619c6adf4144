// Programs to be probed. Each waits for a line before it starts, and for the end of its input after it has finished.
"use strict";
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

const say = (text) => fs.writeSync(1, `${text}\n`);
const pause = () => fs.readSync(0, Buffer.alloc(1));

function mark(account) {
  say(JSON.stringify(account())), process.umask(0o22);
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

const cpuSeconds = () => process.cpuUsage().user / 1e6;

const cases = {
  marks() {
    require("./tiers").descend(mark, false);
    pause(); // for the tracer, since that code is about to be given up
    require("./tiers").descend(mark, true);
  },
  work(seconds = 0.4) {
    for (const end = cpuSeconds() + Number(seconds); cpuSeconds() < end; )
      compute(100);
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
