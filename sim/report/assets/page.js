addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
});

addEventListener("load", () => {
  const frame = document.getElementById("porcupine");
  if (!frame) return;
  const picture = frame.contentDocument.querySelector("#canvas svg");
  frame.style.height = Math.min(600, picture.clientHeight + 170) + "px";
  if (document.querySelector(".anomaly")) frame.contentWindow.scrollTo(picture.clientWidth, 0); // the fault is at the end
});
