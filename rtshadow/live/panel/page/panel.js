import { Link, blank, draw } from "./link.js";

const $ = (id) => document.getElementById(id);
const knobs = [...document.querySelectorAll(".knob input")];

let state = null;
let changesSent = 0;
let refusal = null;

const link = new Link({ onPictures, onState, onClose });

function onPictures(after, before) {
  draw($("after"), after);
  if (before) draw($("before"), before);
  $("picture").classList.toggle("split", Boolean(before));
  $("picture").style.setProperty("--aspect", after.width / after.height);
}

function onClose() {
  state = null;
  changesSent = 0;
  blank($("after"));
  $("picture").classList.remove("split");
  $("controls").disabled = $("no-face").hidden = true;
  for (const id of ["fps", "latency", "device", "face"]) setText(id, "–");
  showStatus("Not connected", "off");
  showNotices(document.hidden ? [] : ["rtshadow has stopped. Start it again and open the new address."]);
}

function onState(next) {
  state = next;
  refusal = next.refusal ?? refusal;
  $("controls").disabled = false;
  // A state from before our last change would pull a slider back under the hand.
  if (state.changes === changesSent) showControls();

  if (state.paused) showStatus("Paused", "off");
  else if (!state.flowing) showStatus("Waiting for the camera", "waiting");
  else showStatus(state.enabled ? "Live" : "Live, effect off", "live");
  showNotices(refusal ? [...state.notices, refusal] : state.notices);
  setText("fps", state.fps === null ? "–" : `${state.fps.toFixed(0)} fps`);
  setText("latency", state.latency_ms === null ? "–" : `${state.latency_ms.toFixed(0)} ms`);
  setText("device", state.device === "cuda" ? "GPU" : "CPU");
  setText("face", state.face === null ? "–" : state.face ? "Found" : "Not found");
  $("no-face").hidden = state.face !== false;
  setText("mode", state.mode);
  setText("outputs", `Going to: ${state.outputs.join(", ")}`);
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
  for (const knob of knobs) {
    knob.max = state.limits[knob.id];
    knob.value = state.knobs[knob.id];
    showKnob(knob);
  }
  setChildren($("camera"), "option", state.cameras);
  const chosen = state.cameras.indexOf(state.camera);
  // Setting it to what it is would move the highlight in an open list.
  if ($("camera").selectedIndex !== chosen) $("camera").selectedIndex = chosen;
  setText("pause", state.paused ? "Resume" : "Pause and release the camera");
  $("pause").classList.toggle("primary", state.paused);
}

function showKnob(knob) {
  const value = knob.valueAsNumber;
  const text = knob.id === "brighten" ? `+${value.toFixed(2)} stops` : `${Math.round(value * 100)}%`;
  knob.previousElementSibling.textContent = knob.ariaValueText = text;
}

function change(changes) {
  refusal = null;
  if (link.send(JSON.stringify(changes))) changesSent += 1;
}

for (const knob of knobs) {
  knob.oninput = () => {
    showKnob(knob);
    change({ [knob.id]: knob.valueAsNumber });
  };
}
$("enabled").onchange = () => change({ enabled: $("enabled").checked });
$("defaults").onclick = () => change(state.defaults);
$("pause").onclick = () => change({ paused: !state.paused });
$("camera").onchange = () => change({ camera: $("camera").selectedOptions[0].textContent });
$("camera").onfocus = $("camera").onpointerenter = () => link.send("cameras");
$("divider").oninput = () => $("picture").style.setProperty("--split", `${$("divider").value}%`);
$("copy").onclick = () =>
  navigator.clipboard.writeText(state.view_url).then(
    () => setText("copied", "Copied. Anyone on this computer who has it can see the picture."),
    () => setText("copied", state.view_url),
  );

// A hidden tab is no watcher: it costs nothing, and does not keep the camera on.
document.onvisibilitychange = () => (document.hidden ? link.close() : link.open());
document.onvisibilitychange();
$("divider").oninput();
