// Saving the file or a frame, and taking a recording or a profile.

import { post, reason, request } from "./api.js";
import { byId, element, notify } from "./dom.js";
import { chosen, shownFrame } from "./viewer.js";

let offered = "";

/** @param {string} name @param {Response} response */
async function offer(name, response) {
  URL.revokeObjectURL(offered);
  offered = URL.createObjectURL(await response.blob());
  const link = element("a", { href: offered, download: name }, name);
  notify("Ready: ", link);
  link.click();
}

/** @param {string} id @param {string} doing @param {() => Promise<void>} action */
function on(id, doing, action) {
  byId(id).onclick = () => {
    notify(doing);
    action().catch((error) => notify(reason(error)));
  };
}

export function startActions() {
  on("save", "Saving", () => post("save").then(() => notify("Saved to the pipeline file.")));
  on("record", "Recording", async () => offer("recording.mcap", await request("POST", "record", undefined, 3600)));
  on("profile", "Profiling", async () => offer("report.html", await request("POST", "profile", undefined, 60)));
  on("keep", "Saving the frame", async () => {
    const frame = shownFrame();
    await offer(
      `${chosen()}-${frame?.sequence}.png`,
      await request("GET", `snapshots/${frame?.id}/picture.png`, undefined, 60),
    );
  });
}
