// The WebSocket to rtshadow. viewer.py describes the messages.

const RETRY_MS = 1000;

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

export class Link {
  #handlers;
  #socket = null;
  #retry = 0;

  constructor(handlers) {
    this.#handlers = handlers;
  }

  open() {
    if (this.#socket) return;
    clearTimeout(this.#retry);
    const socket = (this.#socket = new WebSocket(new URL("socket", location).href.replace("http", "ws")));
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) =>
      typeof data === "string" ? this.#handlers.onState(JSON.parse(data)) : this.#show(socket, data);
    socket.onclose = () => {
      this.close();
      this.#retry = setTimeout(() => this.open(), RETRY_MS);
    };
  }

  close() {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
    this.#handlers.onClose();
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
