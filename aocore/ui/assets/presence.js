// Tells the server when the person is really here, since pages also rerun on timers, and clears the
// screen once the login has ended.
export default function () {
  let active = false;
  const listening = new AbortController();
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    document.addEventListener(type, () => (active = true), {
      capture: true,
      passive: true,
      signal: listening.signal,
    });
  }
  const timer = setInterval(async () => {
    const method = active ? "POST" : "GET";
    active = false;
    const response = await fetch("/login/presence", { method }).catch(() => null);
    if (response?.status === 401) location.reload();
  }, 3000);
  return () => {
    clearInterval(timer);
    listening.abort();
  };
}
