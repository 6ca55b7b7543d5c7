// The report's pictures. Its text and its chart are written by report.py, and read without this.

// One small size serves a phone, a desk and paper: the labels stay readable at each, and nothing is drawn twice.
const PICTURE_SIZE = "width: 280px; height: 200px";
const PICTURE_SHARPNESS = 2;

/** Each picture is kept as an image, because browsers allow only so many canvases. */
async function drawFigure(figure) {
  const snapshot = JSON.parse(figure.querySelector("script").textContent);
  const scene = await unpack(snapshot);
  const focus = focusOf(scene.result, { id: snapshot.track_id });
  const zoom = focus.along > 80 ? "close" : zoomFor(focus);
  const panels = {
    "Range image": (canvas) => drawImage(canvas, "range", scene, focus, zoom),
    "From above": (canvas) => drawPlan(canvas, scene, focus, planExtent(scene)),
    "Cross-section": (canvas) => drawSection(canvas, scene, focus),
  };
  for (const [alt, draw] of Object.entries(panels)) {
    const canvas = figure.appendChild(document.createElement("canvas"));
    draw(Object.assign(canvas, { style: PICTURE_SIZE, sharpness: PICTURE_SHARPNESS }));
    canvas.replaceWith(Object.assign(new Image(), { alt, title: alt, src: canvas.toDataURL() }));
  }
}

async function drawFigures() {
  for (const figure of document.querySelectorAll(".event figure")) await drawFigure(figure);
  document.body.dataset.drawn = "all";
}

drawFigures();
