// Keeps asking how the run stands, and passes that on to the parts of the page.

import { startActions } from "./actions.js";
import { get, Refusal, sleep } from "./api.js";
import { showControls } from "./controls.js";
import { byId } from "./dom.js";
import { showGraph } from "./graph.js";
import { showBoard, showEvents } from "./panels.js";
import { showPlaces } from "./places.js";
import { chosen, follow, show } from "./viewer.js";

/** @param {string} text */
function setState(text) {
  if (byId("state").textContent !== text) byId("state").textContent = text;
  document.body.classList.toggle("running", text === "Running");
  if (text !== "Running") byId("save").disabled = true;
  for (const id of ["record", "profile", "keep"]) byId(id).disabled = text !== "Running";
}

async function refresh() {
  /** @type {import("./api.js").Status} */
  const status = await get("status");
  byId("title").textContent = status.title;
  document.title = `${status.title} · planeflow`;
  showBoard(status.board);
  if (status.state === "ended")
    return setState(status.error ? `The run has ended: ${status.error}` : "The run has ended");
  if (!status.tables) return setState("Waiting for the first frame");
  setState("Running");
  follow(status.tables);
  showGraph(status, chosen(), show);
  showEvents(status.totals ?? []);
  const { parameters, unsaved } = await get("parameters");
  showPlaces(parameters, status.totals ?? [], chosen());
  showControls(parameters);
  byId("save").disabled = unsaved.length === 0;
}

startActions();
for (;;) {
  await refresh().catch((error) => {
    if (error instanceof Refusal && error.status === 401)
      setState("Another run is here now. Open the address that it printed.");
    else if (!byId("state").textContent?.startsWith("The run has ended")) setState("The link is down. Trying again.");
  });
  await sleep(document.hidden ? 5000 : 500);
}
