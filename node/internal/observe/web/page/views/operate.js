// What can be done to the cluster as a whole: leadership, snapshots, backups and settings.

import { actionButton, lockedOut } from "../parts/actions.js";
import { explain, get, user } from "../parts/api.js";
import { card, code, el, field, heading, notice, patch, pill, quiet, table } from "../parts/dom.js";

/** @typedef {{name: string, value: string, default: string, help: string}} Setting */

/** @param {import("../parts/api.js").Member[]} members */
const nodes = (members) => table(members, {
  "Node": (n) => el("span", "", el("b", "", n.name), quiet(` ${n.client_addr}`)),
  "Role": (n) => pill(n.stale ? "unreachable" : n.role),
  "#": (n) => !n.stale && el("div", "buttons",
    n.role === "voter" && actionButton({
      label: "Make leader", question: `Move leadership to ${n.name}?`, consequence: "Writes wait for a moment while it moves.",
      order: { action: "move-leader", node: n.name },
    }),
    actionButton({
      label: "Take a snapshot", question: `Take a snapshot on ${n.name}?`, consequence: "It writes all the data to its disk, and goes on serving.",
      order: { action: "snapshot", node: n.name },
    })),
}, "This node is in no cluster yet.");

const backup = () => actionButton({
  label: "Download a backup", question: "Download all the data?", order: { action: "backup" },
  consequence: "It comes as an RDB file, with the users and the settings if your user may read those.",
});

/** @param {Setting[]} settings */
const settingTable = (settings) => table(settings, {
  "Setting": (s) => el("span", "", code(s.name), el("small", "help", s.help)),
  "Value": (s) => code(s.value || '""'),
  "#": (s) => actionButton({
    label: "Change", question: "Change this setting on every node?", subject: s.name,
    consequence: `It holds until CONFIG UNSET. The default is ${s.default || "empty"}.`,
    input: { label: "New value", name: "value", type: "text", value: s.value }, order: { action: "set-setting", setting: s.name },
  }),
}, "No setting matches.");

/** @type {import("../parts/api.js").Opener} */
export default function open(root) {
  const top = el("div", ""), list = el("div", ""), filter = field("Find a setting", { id: "filter", type: "search", placeholder: "maxmemory" });
  root.append(heading("Operate", backup()), top, card("settings", "Settings", "as this node has them", filter, list));
  /** @type {Setting[]} */
  let settings = [];
  let wanted = "";
  const showSettings = () => patch(list, settingTable(settings.filter((s) => s.name.includes(wanted))));
  filter.addEventListener("input", ({ target }) => {
    wanted = /** @type {HTMLInputElement} */ (target).value.trim().toLowerCase();
    showSettings();
  });
  return {
    still: true,
    follow(o) {
      const locked = user.current?.locked;
      patch(top, locked && notice("", ...lockedOut(locked)), o && card("members", "Nodes", "", nodes(o.nodes)));
    },
    async refresh(o) {
      this.follow?.(o);
      try {
        settings = user.current?.locked ? [] : await get("settings");
        if (settings.length) showSettings();
        else patch(list, el("p", "empty", "Log in to see them."));
      } catch (error) {
        patch(list, el("p", "empty", explain(error)));
      }
    },
  };
}
