// Names come from the user's files, so they only ever reach the page as textContent or canvas text.
const element = (id) => document.getElementById(id);
const canvas = element("picture");
const pen = canvas.getContext("2d");
const get = async (path) => (await fetch(path)).json();

let state, lanes, picture, dragged;
let poses = [];
let frame = 0; // the one on show, which edits apply to
let wanted = 0;
let loading = false;
let playing = false;

const chosen = (id) => Number(element(id).value);

function make(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

async function goTo(target) {
  wanted = Math.max(0, Math.min(state.frames - 1, Math.round(target) || 0));
  if (loading) return;
  loading = true;
  try {
    do {
      const next = wanted;
      const [reply, found] = await Promise.all([fetch(`frame/${next}`), get(`poses/${next}`)]);
      if (reply.ok) picture = await createImageBitmap(await reply.blob());
      else element("message").textContent = (await reply.json()).message;
      [frame, poses] = [next, found];
      draw();
    } while (frame !== wanted);
  } finally {
    loading = false;
  }
}

async function togglePlay() {
  playing = !playing;
  element("play").textContent = playing ? "Pause" : "Play";
  while (playing) {
    await Promise.all([goTo(wanted + 1), new Promise((done) => setTimeout(done, 1000 / state.fps))]);
    if (playing && frame === state.frames - 1) togglePlay();
  }
}

async function act(action, details = {}) {
  const reply = await (await fetch(action, { method: "POST", body: JSON.stringify(details) })).json();
  element("message").textContent = reply.message;
  if (reply.state) showState(reply.state);
  await goTo(frame);
}

function showState(next) {
  state = next;
  lanes = new Map(state.tracks.map((track) => [track.id, track]));
  element("title").textContent = state.title;
  element("undo").disabled = !state.canUndo;
  element("save").textContent = state.unsaved ? "Save changes" : "Save";
  for (const [index, id] of ["track", "other"].entries()) {
    const before = element(id).value === "" ? NaN : chosen(id);
    element(id).replaceChildren(...state.tracks.map((t) => make("option", t.name, { value: t.id })));
    element(id).value = lanes.has(before) ? before : (state.tracks[index] ?? state.tracks[0])?.id;
  }
  element("timeline").replaceChildren(...state.tracks.map(makeLane));
  element("joins").replaceChildren(...state.joins.map(makeJoin));
  choose(chosen("track"));
}

function makeLane(track) {
  const spans = make("div", "", { className: "spans" });
  for (const [first, last, filled] of track.spans) {
    const span = spans.appendChild(make("i", "", { className: filled ? "filled" : "" }));
    span.style.left = `${(100 * first) / state.frames}%`;
    span.style.width = `${(100 * (last - first + 1)) / state.frames}%`;
    span.style.background = track.colour;
  }
  const lane = make("div", "", { className: "lane", id: `lane-${track.id}` });
  lane.append(make("b", track.name), spans);
  lane.onclick = (event) => {
    const area = spans.getBoundingClientRect();
    const share = (event.clientX - area.left) / area.width;
    choose(track.id, event.shiftKey);
    goTo(share < 0 ? track.spans[0][0] : Math.floor(share * state.frames));
  };
  return lane;
}

function makeJoin(join) {
  const text = `Frame ${join.frame}, track ${lanes.get(join.track).name}, unseen for ${join.seconds} s`;
  const item = make("li", "");
  item.append(make("button", text, { onclick: () => (choose(join.track), goTo(join.frame)) }));
  return item;
}

function choose(id, other = false) {
  element(other ? "other" : "track").value = id;
  document.querySelector(".lane.chosen")?.classList.remove("chosen");
  element(`lane-${chosen("track")}`)?.classList.add("chosen");
  element("name").value = lanes.get(chosen("track"))?.name ?? "";
  draw();
}

// Canvas pixels for each pixel on the screen.
function zoom() {
  return Math.max(canvas.width / canvas.clientWidth, canvas.height / canvas.clientHeight);
}

function draw() {
  if (!picture) return;
  [canvas.width, canvas.height] = [picture.width, picture.height];
  pen.drawImage(picture, 0, 0);
  pen.translate(0.5, 0.5); // coordinates name the centres of pixels
  pen.font = `bold ${14 * zoom()}px system-ui, sans-serif`;
  for (const pose of poses) if (lanes.has(pose.id)) drawPose(pose, zoom());
  const joints = poses.find((pose) => pose.id === chosen("track"))?.joints ?? [];
  const missing = joints.flatMap((joint, index) => (joint[2] ? [] : [index]));
  const before = element("joint").value;
  element("joint").replaceChildren(...missing.map((i) => make("option", state.joints[i], { value: i })));
  if (missing.includes(Number(before)) && before) element("joint").value = before;
  element("frame").value = canvas.dataset.frame = frame;
  element("timeline").style.setProperty("--cursor", `${(100 * (frame + 0.5)) / state.frames}%`);
}

function drawPose({ id, filled, box, joints }, unit) {
  const { colour, name } = lanes.get(id);
  pen.strokeStyle = pen.fillStyle = colour;
  pen.setLineDash(filled ? [4 * unit, 4 * unit] : []);
  pen.lineWidth = unit;
  if (id === chosen("track") || !joints.length) pen.strokeRect(box[0], box[1], box[2] - box[0], box[3] - box[1]);
  pen.lineWidth = 2 * unit;
  pen.beginPath();
  for (const [a, b] of state.edges.map((edge) => edge.map((index) => joints[index]))) {
    if (a[2] && b[2]) pen.moveTo(a[0], a[1]), pen.lineTo(b[0], b[1]);
  }
  pen.stroke();
  for (const [x, y, score] of joints) if (score) pen.fillRect(x - 2.5 * unit, y - 2.5 * unit, 5 * unit, 5 * unit);
  const [left, top] = [Math.max(box[0], 0), Math.max(box[1] - 20 * unit, 0)];
  pen.fillRect(left, top, pen.measureText(name).width + 8 * unit, 18 * unit);
  pen.fillStyle = "#000";
  pen.fillText(name, left + 4 * unit, top + 14 * unit);
}

function pointAt(event) {
  const area = canvas.getBoundingClientRect();
  return [
    (event.clientX - area.left - area.width / 2) * zoom() + canvas.width / 2 - 0.5,
    (event.clientY - area.top - area.height / 2) * zoom() + canvas.height / 2 - 0.5,
  ];
}

canvas.onpointerdown = (event) => {
  const [x, y] = pointAt(event);
  const near = poses
    .flatMap((pose) => pose.joints.map((joint, index) => ({ pose, joint, index, away: Math.hypot(joint[0] - x, joint[1] - y) })))
    .filter(({ joint, away }) => joint[2] && away < 8 * zoom())
    .sort((a, b) => a.away - b.away)[0];
  const inside = poses.filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
  const pose = near?.pose ?? inside.find(({ id }) => id === chosen("track")) ?? inside[0];
  if (pose) choose(pose.id, event.shiftKey);
  if (near && !event.shiftKey && !playing) {
    dragged = { ...near, frame, moved: false };
    canvas.setPointerCapture(event.pointerId);
  }
};
canvas.onpointermove = (event) => {
  if (!dragged) return;
  [dragged.joint[0], dragged.joint[1], dragged.moved] = [...pointAt(event), true];
  draw();
};
canvas.onpointerup = () => {
  if (dragged?.moved) {
    const [x, y] = dragged.joint;
    act("move", { track: dragged.pose.id, frame: dragged.frame, joint: dragged.index, x, y });
  }
  dragged = undefined;
};
canvas.ondblclick = (event) => {
  const [x, y] = pointAt(event);
  if (element("joint").value) act("move", { track: chosen("track"), frame, joint: chosen("joint"), x, y });
};

element("back").onclick = () => goTo(wanted - 1);
element("forward").onclick = () => goTo(wanted + 1);
element("play").onclick = togglePlay;
element("frame").onchange = () => goTo(chosen("frame"));
element("track").onchange = () => choose(chosen("track"));
element("name").onchange = () => act("rename", { track: chosen("track"), name: element("name").value });
element("split").onclick = () => act("split", { track: chosen("track"), frame });
element("delete").onclick = () => act("delete", { track: chosen("track") });
element("swap").onclick = () => act("swap", { track: chosen("track"), other: chosen("other"), frame });
element("merge").onclick = () => act("merge", { track: chosen("track"), other: chosen("other") });
for (const action of ["undo", "save", "export"]) element(action).onclick = () => act(action);

document.onkeydown = (event) => {
  if (event.target.matches("input, select") || (event.key === " " && event.target.matches("button"))) return;
  const step = event.shiftKey ? 10 : 1;
  const keys = event.ctrlKey || event.metaKey
    ? { z: () => act("undo"), s: () => act("save") }
    : { ArrowLeft: () => goTo(wanted - step), ArrowRight: () => goTo(wanted + step), " ": togglePlay };
  if (keys[event.key]) event.preventDefault(), keys[event.key]();
};
window.onresize = draw;
window.onbeforeunload = (event) => (state.unsaved ? event.preventDefault() : undefined);
window.onunhandledrejection = () => (element("message").textContent = "Limbtrack is not answering. Is it still running?");

showState(await get("state"));
await goTo(0);
