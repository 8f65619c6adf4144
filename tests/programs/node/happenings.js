// Does what its first argument lists, for fathom events. With a second, it waits for a line before and after.
const fs = require("fs");

class Closed extends Error {}

async function loads() {
  try {
    require("no-such-module"); // requiring
  } catch {}
  try {
    require("./no-such-file");
  } catch {}
  await import("no-such-package").catch(() => {});
}

function refuse(number) {
  throw new Closed(`no stock of größe ${number} 🦈`); // throwing
}

function exceptions() {
  for (let number = 0; number < 100; number++) {
    try {
      refuse(number);
    } catch {}
  }
}

function collections() {
  const kept = [];
  for (let number = 0; number < 1500000; number++) {
    globalThis.sink = { number, more: [number] };
    if (number % 4 == 0) kept.push(globalThis.sink);
  }
  gc();
}

// 1,048 bytes each, with the array's header and its object.
function orders() {
  for (let number = 0; number < 768 << 10; number++) globalThis.sink = new Array(125);
}

function buffers() {
  for (let number = 0; number < 256; number++) globalThis.sink = new Array(128 << 10);
}

function allocations() {
  orders();
  buffers();
}

class Ticket {
  constructor() {
    this.a = this.b = this.c = this.d = this.e = 0;
  }
}

class Pass extends Ticket {}

function Stamp() {}
Stamp.prototype = { kind: "old" };

const letters = ["x".repeat(20), "y".repeat(20)];

const makers = {
  tickets(count = 2 << 20) {
    while (count--) globalThis.sink = new Ticket(); // 64 bytes
  },
  passes(count = 2 << 20) {
    while (count--) globalThis.sink = new Pass();
  },
  stamps(count = 4 << 20) {
    while (count--) globalThis.sink = new Stamp(); // 24 bytes
  },
  texts(count = 4 << 20) {
    while (count--) globalThis.sink = letters[count & 1] + letters[0]; // a pair, of 32 bytes
  },
  closures(count = 2 << 20) {
    while (count--) globalThis.sink = function () {}; // 64 bytes
  },
  // Each page ends at the same one of these: 32 bytes, 32 bytes, and 64 bytes of elements.
  nests(count = 12 << 20) {
    while (count--) globalThis.sink = { items: [count, count, count, count, count, count] };
  },
};

function churn() {
  for (const make of Object.values(makers)) make();
}

function pause(words) {
  if (process.argv.length < 4) return;
  fs.writeSync(1, words + "\n");
  fs.readSync(0, Buffer.alloc(1));
}

async function main() {
  pause("ready");
  for (const name of process.argv[2].split(",")) await { loads, exceptions, collections, allocations, churn }[name]();
  pause("went on");
}

main();
