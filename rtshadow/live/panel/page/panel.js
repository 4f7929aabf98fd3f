import { showKnobs, showLooks } from "./knobs.js";
import { Link, blank, draw } from "./link.js";

const $ = (id) => document.getElementById(id);
// How long Resume waits after Pause, so that a second press by mistake does not go on air.
const RESUME_DELAY_MS = 800;
const STATUSES = {
  paused: ["Paused", "off"],
  hung: ["Not answering", "waiting"],
  waiting: ["Waiting for the camera", "waiting"],
};

let state = null;
let changesSent = 0;
let refusal = null;
let ended = "";
// The camera that is selected in the list but not yet in use.
let picked = null;
// The control that had the keyboard's focus when the controls were disabled.
let lostFocus = null;

const link = new Link({ onPictures, onState, onSilence, onClose });

function onPictures(after, before) {
  draw($("after"), after);
  if (before) draw($("before"), before);
  $("picture").classList.toggle("split", Boolean(before));
  $("picture").style.setProperty("--aspect", after.width / after.height);
  restoreFocus();
}

function onSilence() {
  showOffline("Not answering", ["rtshadow is not answering. If it is suspended, let it go on; otherwise restart it."]);
}

function onClose() {
  changesSent = 0;
  const stopped = `rtshadow has stopped${ended ? `: ${ended}` : ""}.`;
  const next =
    "This page comes back when rtshadow runs on the same port again. " +
    "On another port, open the address that it prints, or panel.html in its config folder.";
  showOffline("Not connected", document.hidden ? [] : [stopped, next]);
}

function showOffline(status, notices) {
  state = null;
  if (document.activeElement !== document.body) lostFocus = document.activeElement;
  blank($("after"));
  $("picture").classList.remove("split");
  $("controls").disabled = $("no-face").hidden = true;
  for (const id of ["fps", "latency", "device", "face"]) setText(id, "–");
  showStatus(status, "off");
  showNotices(notices);
}

// The divider can take the focus only once a picture is there, so this is tried until it works.
function restoreFocus() {
  if (!lostFocus) return;
  if (document.activeElement === document.body) lostFocus.focus({ preventScroll: true });
  if (document.activeElement !== document.body) lostFocus = null;
}

function onState(next) {
  state = next;
  refusal = next.refusal ?? refusal;
  ended = next.ended ?? ended;
  $("controls").disabled = false;
  restoreFocus();
  // A state from before our last change would pull a slider back under the hand.
  if (state.changes === changesSent) showControls();

  if (state.status !== "live") showStatus(...STATUSES[state.status]);
  else if (state.no_calls) showStatus("Preview only", "waiting");
  else showStatus(state.enabled ? "Live" : "Live, effect off", "live");
  showNotices(refusal ? [...state.notices, refusal] : state.notices);
  setText("fps", state.fps === null ? "–" : `${state.fps.toFixed(0)} fps`);
  setText("latency", state.latency_ms === null ? "–" : `${state.latency_ms.toFixed(0)} ms`);
  setText("device", state.device === "cuda" ? "GPU" : "CPU");
  setText("face", state.face === null ? "–" : state.face ? "Found" : "Not found");
  $("no-face").hidden = state.face !== false;
  setText("mode", `In use: ${state.camera}, ${state.mode}`);
  setText("outputs", `Going to: ${state.outputs.join(", ")}`);
  setText("size", `Size: ${state.size.join("x")}`);
  setText("view-file", state.view_file && `If OBS may start first, give it this local file instead: ${state.view_file}`);
}

// Names and messages come from devices and files, so they only ever become text.
// Unchanged text is left alone, or a screen reader would say it twice a second.
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function setChildren(element, tag, texts) {
  const now = [...element.children].map((child) => child.textContent);
  if (JSON.stringify(now) === JSON.stringify(texts)) return;
  element.replaceChildren(...texts.map((textContent) => Object.assign(document.createElement(tag), { textContent })));
}

function showStatus(text, kind) {
  setText("status", text);
  $("status").className = kind;
}

function showNotices(texts) {
  setChildren($("notices"), "p", texts);
}

function showControls() {
  $("enabled").checked = state.enabled;
  $("hold").checked = state.hold_brightness;
  showLooks(state, change);
  showKnobs(state, change);
  showCameras();
  setText("pause", state.paused ? "Resume" : "Pause and release the camera");
  $("pause").classList.toggle("primary", state.paused);
}

function showCameras() {
  if (picked === state.camera || !state.cameras.includes(picked)) picked = null;
  setChildren($("camera"), "option", state.cameras);
  const selected = state.cameras.indexOf(picked ?? state.camera);
  // Setting it to what it is would move the highlight in an open list.
  if ($("camera").selectedIndex !== selected) $("camera").selectedIndex = selected;
  $("use").classList.toggle("primary", picked !== null);
}

function change(changes) {
  refusal = null;
  if (link.send(JSON.stringify(changes))) changesSent += 1;
}

function togglePause(event) {
  if (event.detail > 1 || $("pause").getAttribute("aria-disabled")) return;
  if (!state.paused) {
    $("pause").setAttribute("aria-disabled", true);
    setTimeout(() => $("pause").removeAttribute("aria-disabled"), RESUME_DELAY_MS);
  }
  change({ paused: !state.paused });
}

async function copyAddress() {
  const { view_url: address, temporary } = state;
  let text = address;
  try {
    await navigator.clipboard.writeText(address);
    text = temporary ? "Copied." : "Copied. It works for your account on this computer only.";
  } catch {
    // The address is shown instead, to be copied by hand.
  }
  setText("copied", temporary ? `${text} It lasts for this run only: ${temporary}.` : text);
  $("copied").classList.toggle("warning", Boolean(temporary));
}

$("enabled").onchange = () => change({ enabled: $("enabled").checked });
$("hold").onchange = () => change({ hold_brightness: $("hold").checked });
$("pause").onclick = togglePause;
$("pause").onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
};
// An arrow key changes a closed list at once, so the list only picks a camera and the button switches.
$("camera").onchange = () => {
  picked = $("camera").selectedOptions[0].textContent;
  showCameras();
};
$("use").onclick = () => change({ camera: picked ?? state.camera });
$("camera").onfocus = $("camera").onpointerenter = () => link.send("cameras");
$("divider").oninput = () => $("picture").style.setProperty("--split", `${$("divider").value}%`);
$("copy").onclick = copyAddress;

// A hidden tab is no watcher: it costs nothing, and does not keep the camera on.
document.onvisibilitychange = () => (document.hidden ? link.close() : link.open());
document.onvisibilitychange();
$("divider").oninput();
