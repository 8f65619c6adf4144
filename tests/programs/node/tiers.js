// Calls that pass through each of V8's compilers, and V8's own account of them.
"use strict";
require("v8").setFlagsFromString("--allow-natives-syntax");
const native = (name) => new Function("f", `return %${name}(f)`);

Error.stackTraceLimit = Infinity;

function account() {
  const before = Error.prepareStackTrace;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getFileName() && !site.isAsync()).slice(1).map(
    (site) => `${site.getFunctionName() || "<anonymous>"} at ${site.getFileName()}:${site.getLineNumber()}`);
  const frames = new Error().stack;
  Error.prepareStackTrace = before;
  return frames;
}

const state = { action: null };

function innermost(x) {
  if (state.action)
    x += 1;
  return state.call(x) + 1;
}

function inlined(x) {
  const y = x + 1;
  return innermost(y) + y;
}

function turbofan(x) {
  x += 2;
  return inlined(x) * 2;
}

function small(x) {
  const y = state.next(x);
  return y + 1;
}

function maglev(x) {
  x += 3;
  return small(x) +
    state.zero(x);
}

function sparkplug(x) {
  const wide = x + 1000;
  const wider = wide + 100000;
  return maglev(wider);
}

class Größe {
  constructor(x) {
    this.value = [x].map((each) => sparkplug(each));
  }
}

function* generate() {
  yield new Größe(1);
}

function ignition() {
  return [...generate()];
}

// The two functions are kept from being inlined by having many others in their places first.
function prepare() {
  const others = [(x) => x, (x) => x + 1, (x) => x + 2];
  const optimized = [innermost, inlined, turbofan, small, maglev];
  optimized.forEach(native("PrepareFunctionForOptimization"));
  state.zero = () => 0;
  for (let turn = 0; turn < 30; turn++) {
    state.action = turn % 2 ? others[0] : null;
    state.call = state.next = others[turn % 3];
    turbofan(turn);
    maglev(turn);
  }
  native("OptimizeFunctionOnNextCall")(turbofan);
  turbofan(1);
  if (process.config.variables.v8_enable_maglev)
    native("OptimizeMaglevOnNextCall")(maglev);
  maglev(1);
  sparkplug(1);
  native("CompileBaseline")(sparkplug);
  state.next = turbofan;
}

// Has `action` called, at the bottom of them all. With `givesUp`, the optimized code is given up meanwhile.
function descend(action, givesUp) {
  prepare();
  const giveUp = native("DeoptimizeFunction");
  state.call = state.action = function bottom() {
    if (givesUp)
      [turbofan, maglev].forEach(giveUp);
    action(account);
    return 1;
  };
  ignition();
}

module.exports = { descend };
