// The sliders. rtshadow says which knobs there are and their ranges; this file has only their wording.

const percent = (value) => `${Math.round(value * 100)}%`;
const WORDING = {
  remove: { label: "Remove cast shadows" },
  soften: { label: "Soften the main light" },
  fill: { label: "Fill the dark side" },
  brighten: { label: "Brighten a backlit face", step: 0.05, format: (value) => `+${value.toFixed(2)} stops` },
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

export function showKnobs(state, change) {
  for (const [name, range] of Object.entries(state.ranges)) {
    const slider = document.getElementById(name) ?? addSlider(name, range, change);
    slider.value = state.knobs[name];
    showValue(slider);
  }
}
