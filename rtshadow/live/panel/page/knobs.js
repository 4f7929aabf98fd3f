// The sliders and the looks. rtshadow says which there are and their values; this file has only their wording.

const percent = (value) => `${Math.round(value * 100)}%`;
const tint = (value) => (value ? `${percent(Math.abs(value))} ${value < 0 ? "cooler" : "warmer"}` : "Neutral");
const WORDING = {
  remove: { label: "Remove cast shadows" },
  soften: { label: "Soften the main light" },
  fill: { label: "Fill the dark side" },
  brighten: { label: "Brighten me", step: 0.05, format: (value) => `+${value.toFixed(2)} stops` },
  warmth: { label: "Colour of the light", step: 0.05, format: tint },
};

function wording(name) {
  return { label: name[0].toUpperCase() + name.slice(1), step: 0.01, format: percent, ...WORDING[name] };
}

function showValue(slider) {
  slider.previousElementSibling.textContent = slider.ariaValueText = wording(slider.id).format(slider.valueAsNumber);
}

function addSlider(name, [min, max], change) {
  const row = document.getElementById("knob").content.firstElementChild.cloneNode(true);
  const [label, output, slider] = row.children;
  Object.assign(label, { htmlFor: name, textContent: wording(name).label });
  output.setAttribute("for", name);
  Object.assign(slider, { id: name, min, max, step: wording(name).step });
  slider.oninput = () => {
    showValue(slider);
    change({ [name]: slider.valueAsNumber });
  };
  document.getElementById("knobs").append(row);
  return slider;
}

function addLook(name, knobs, change) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
  button.onclick = () => change(knobs);
  return document.getElementById("looks").appendChild(button);
}

export function showLooks(state, change) {
  Object.entries(state.looks).forEach(([name, knobs], index) => {
    const button = document.getElementById("looks").children[index] ?? addLook(name, knobs, change);
    button.setAttribute("aria-pressed", Object.entries(knobs).every(([knob, value]) => state.knobs[knob] === value));
  });
}

export function showKnobs(state, change) {
  for (const [name, range] of Object.entries(state.ranges)) {
    const slider = document.getElementById(name) ?? addSlider(name, range, change);
    slider.value = state.knobs[name];
    showValue(slider);
  }
}
