// Tells the server when the person is really here, since pages also rerun on timers, and clears the
// screen once the login has ended. It starts once and outlives the component, which a failed run
// takes away.
export default function () {
  if (window.aocorePresence) return;
  let active = false;
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    document.addEventListener(type, () => (active = true), { capture: true, passive: true });
  }
  ignoreStrayDoubleClicks();
  window.aocorePresence = setInterval(async () => {
    const method = active ? "POST" : "GET";
    active = false;
    const response = await fetch("/login/presence", { method }).catch(() => null);
    if ([401, 403].includes(response?.status)) location.reload();
  }, 3000);
}

// A page can redraw between the halves of a double click, and put another button under the pointer,
// such as the next row's "Remove". Nobody meant to press that one.
function ignoreStrayDoubleClicks() {
  let firstButton = null;
  const onClick = (event) => {
    const button = event.target.closest?.("[data-testid^=stBaseButton]");
    if (event.detail < 2) firstButton = button;
    else if (button && button !== firstButton) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  document.addEventListener("click", onClick, { capture: true });
}
