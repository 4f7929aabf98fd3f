// The WebSocket to rtshadow. viewer.py describes the messages.

const RETRY_MS = 1000;
// rtshadow says something twice a second, so a longer silence means that it hangs or is suspended.
const SILENCE_MS = 2000;
// This run's address. The address bar shows the lasting one instead, so that a bookmark keeps working.
const RUN = new URL(".", import.meta.url);

export function draw(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    canvas.width = bitmap.width;
    canvas.height = bitmap.height;
  }
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

// A page that has lost its source must not keep showing a face.
export function blank(canvas) {
  canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
}

function decode(message) {
  const end = 4 + new DataView(message).getUint32(0);
  const jpegs = [message.slice(4, end), message.slice(end)].filter((bytes) => bytes.byteLength);
  return Promise.all(jpegs.map((bytes) => createImageBitmap(new Blob([bytes]))));
}

// Whether another run of rtshadow has taken this run's place.
async function restarted() {
  const response = await fetch(new URL("icon.svg", RUN)).catch(() => null);
  return response?.status === 403 && response.headers.get("Server") === "rtshadow";
}

// The handlers are onPictures(after, before), onState(state), onSilence() and onClose().
export class Link {
  #handlers;
  #socket = null;
  #retry = 0;
  #silence = 0;
  #home = null;

  constructor(handlers) {
    this.#handlers = handlers;
  }

  open() {
    if (this.#socket) return;
    clearTimeout(this.#retry);
    const socket = (this.#socket = new WebSocket(new URL("socket", RUN).href.replace("http", "ws")));
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      this.#expectMessage();
      if (typeof data === "string") this.#takeState(JSON.parse(data));
      else this.#show(socket, data);
    };
    socket.onclose = async () => {
      this.close();
      this.#retry = setTimeout(() => this.open(), RETRY_MS);
      if (this.#home && (await restarted())) location.replace(this.#home);
    };
    this.#expectMessage();
  }

  close() {
    clearTimeout(this.#retry);
    clearTimeout(this.#silence);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
    this.#handlers.onClose();
  }

  #expectMessage() {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(this.#handlers.onSilence, SILENCE_MS);
  }

  #takeState(state) {
    if (!this.#home) {
      this.#home = state.home;
      const icon = document.querySelector("link[rel=icon]");
      icon.href = new URL("icon.svg", RUN);
      history.replaceState(null, "", state.home);
    }
    this.#handlers.onState?.(state);
  }

  // Whether it was sent.
  send(text) {
    const connected = this.#socket?.readyState === WebSocket.OPEN;
    if (connected) this.#socket.send(text);
    return connected;
  }

  async #show(socket, message) {
    try {
      const bitmaps = await decode(message);
      if (socket === this.#socket) this.#handlers.onPictures(...bitmaps);
      bitmaps.forEach((bitmap) => bitmap.close());
    } finally {
      if (socket === this.#socket) this.send("next");
    }
  }
}
