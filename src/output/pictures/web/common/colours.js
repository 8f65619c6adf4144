// The colours of functions, and their legend.

const PLAIN_COLOUR = "#c9d1db";
const CUT_COLOUR = "#ff9c94";

// Each module has a hue, and its functions differ a little in lightness. The kernel always has the same.
function chooseColours(hues, kernelHue) {
  const weights = new Map();
  for (const one of functions.filter(one => one.module && (one.total || one.calls)))
    weights.set(one.module, (weights.get(one.module) || 0) + one.self);
  const modules = [...weights.keys()].sort((first, second) => weights.get(second) - weights.get(first));
  const inKernel = new Set(functions.filter(one => one.kind !== "user").map(one => one.module));
  const hueOf = new Map();
  let used = 0;
  for (const module of modules)
    hueOf.set(module, inKernel.has(module) ? kernelHue : hues[used++ % hues.length]);
  for (const one of functions) {
    const lightness = 70 + one.index * 7 % 11;
    const plain = one.isCut ? CUT_COLOUR : PLAIN_COLOUR;
    one.colour = hueOf.has(one.module) ? `hsl(${hueOf.get(one.module)} 72% ${lightness}%)` : plain;
  }
  for (const module of modules.slice(0, 12))
    byId("legend").append(piece("", swatch(`hsl(${hueOf.get(module)} 72% 70%)`), module));
}
