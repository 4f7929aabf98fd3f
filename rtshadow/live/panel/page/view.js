import { Link, blank, draw } from "./link.js";

const canvas = document.querySelector("canvas");

// It stays connected while hidden, so that a scene in OBS has its picture the moment it is shown.
new Link({
  onPictures: (after) => draw(canvas, after),
  onSilence: () => blank(canvas),
  onClose: () => blank(canvas),
}).open();
