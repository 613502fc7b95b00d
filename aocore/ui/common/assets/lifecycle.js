// Follows a component's own script, which defines `render` and has it return its clean-up.
//
// If the data changes while the script still loads, Streamlit makes both calls, and then cleans up
// after the older one. That would take away what the newer one shows, so only the latest may act.
const latestCleanUps = new WeakMap();

export default function (component) {
  const cleanUp = render(component);
  latestCleanUps.set(component.parentElement, cleanUp);
  return () => {
    if (latestCleanUps.get(component.parentElement) === cleanUp) cleanUp();
  };
}
