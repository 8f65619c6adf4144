// What the pointer, the wheel and the keys do in the chart.

const ARROW_WIDTH = 16;

function listenToWheel(chart) {
  chart.canvas.addEventListener("wheel", event => {
    const size = event.deltaMode ? 2 * CHART_ROW : 1;
    if (!chart.isTimeline && !event.ctrlKey && !event.shiftKey)
      return chart.moveBy(event.deltaX * size / chart.scale);
    event.preventDefault();
    // Under Shift, some browsers turn the wheel sideways.
    if (event.shiftKey)
      return chart.scrollBy((event.deltaY || event.deltaX) * size);
    chart.zoomBy(Math.exp(event.deltaY * size * 0.003), chart.positionOf(event.offsetX));
    chart.moveBy(event.deltaX * size / chart.scale);
  }, {passive: false});
}

function showTip(recording, event, span) {
  const tip = byId("tip");
  tip.hidden = span < 0;
  if (tip.hidden)
    return;
  const {module, sources = []} = recording.tree.functionOf(span) ?? {};
  const place = [module, ...sources.slice(0, 3)].filter(Boolean);
  tip.textContent = [recording.label(span), ...place, ...recording.facts({span, last: span, times: 1})].join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8))}px`;
}

function listenToPointer(page) {
  const {chart, recording, tree} = page;
  const {canvas} = chart;
  const spanAt = event => chart.spanAt(event.offsetX, event.offsetY);
  const isOnArrow = event => chart.isTimeline && !tree.depth[spanAt(event)] &&
    event.offsetX < CHART_MARGIN + ARROW_WIDTH;
  let drag = null;
  canvas.addEventListener("pointerdown", event => {
    if (event.button)
      return;
    drag = {x: event.clientX, y: event.clientY, isHeld: true, hasMoved: false};
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", event => {
    showTip(recording, event, drag?.isHeld ? -1 : spanAt(event));
    if (drag?.isHeld && (drag.hasMoved || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 4)) {
      chart.moveBy((drag.x - event.clientX) / chart.scale);
      chart.scrollBy(drag.y - event.clientY);
      Object.assign(drag, {x: event.clientX, y: event.clientY, hasMoved: true});
    }
  });
  canvas.addEventListener("lostpointercapture", () => { drag.isHeld = false; });
  canvas.addEventListener("pointerleave", event => showTip(recording, event, -1));
  // The first click may move the chart, so the second goes by the selection.
  canvas.addEventListener("click", event => {
    const span = spanAt(event);
    if (drag?.hasMoved || span < 0)
      return;
    if (isOnArrow(event)) {
      page.toggleHead(span);
    } else if (event.detail > 1) {
      chart.zoomToSelection();
    } else {
      page.select(span);
      if (!chart.isTimeline)
        chart.zoom(tree.start[span], tree.finish(span));
    }
  });
  chart.box.addEventListener("mousedown", event => event.detail > 1 && event.preventDefault());
  document.addEventListener("keydown", event => showTip(recording, event, -1));
}

function listenToChartKeys(page) {
  const {chart, tree} = page;
  const costliestIn = span => greatest(tree.children(span), child => tree.cost[child]);
  const walk = next => () => {
    const span = page.selection ? next(page.selection) : chart.isTimeline ? tree.heads[0] : costliestIn(0);
    if (span !== undefined && page.canSelect(span))
      page.select(span);
  };
  const outwards = walk(({span}) => tree.depth[span] ? tree.parent[span] : tree.heads[tree.headPlace(span) - 1]);
  const inwards = walk(({span}) =>
    tree.depth[span] || tree.isOpen[span] ? costliestIn(span) : tree.heads[tree.headPlace(span) + 1]);
  const always = {
    PageUp: () => chart.scrollBy(CHART_ROW - chart.scroller.height),
    PageDown: () => chart.scrollBy(chart.scroller.height - CHART_ROW),
    Enter: () => chart.zoomToSelection(),
    " ": () => chart.isTimeline && page.selection && page.toggleHead(tree.headOf(page.selection.span)),
  };
  const selecting = {
    ArrowUp: chart.isTimeline ? outwards : inwards,
    ArrowDown: chart.isTimeline ? inwards : outwards,
    ArrowLeft: walk(({span}) => chart.lanes.neighbour(span, -1)),
    ArrowRight: walk(({last}) => chart.lanes.neighbour(last, 1)),
  };
  const moving = {
    ArrowUp: () => chart.scrollBy(-3 * CHART_ROW),
    ArrowDown: () => chart.scrollBy(3 * CHART_ROW),
    ArrowLeft: () => chart.moveBy((chart.from - chart.to) / 5),
    ArrowRight: () => chart.moveBy((chart.to - chart.from) / 5),
  };
  chart.box.addEventListener("keydown", event => obeyKey(event, {...always, ...event.shiftKey ? moving : selecting}));
}

function listenToChart(page) {
  listenToWheel(page.chart);
  listenToPointer(page);
  listenToChartKeys(page);
}
