addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
});

addEventListener("load", () => {
  const frame = document.getElementById("porcupine");
  if (frame) frame.style.height = Math.min(600, frame.contentDocument.querySelector("#canvas svg").clientHeight + 170) + "px";
});
