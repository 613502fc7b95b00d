// Tells the server when the person is really here, since pages also rerun on timers, and clears the
// screen once the login has ended. It starts once and outlives the component, which a failed run
// takes away.
export default function () {
  if (window.aocorePresence) return;
  let active = false;
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    document.addEventListener(type, () => (active = true), { capture: true, passive: true });
  }
  window.aocorePresence = setInterval(async () => {
    const method = active ? "POST" : "GET";
    active = false;
    const response = await fetch("/login/presence", { method }).catch(() => null);
    if ([401, 403].includes(response?.status)) location.reload();
  }, 3000);
}
