
const controls = document.querySelector(".controls");
if (controls) {
  const slider = controls.querySelector("input");
  const frames = document.querySelectorAll(".frame");
  const show = () => {
    frames.forEach((frame, place) => (frame.hidden = place !== slider.valueAsNumber));
    slider.setAttribute("aria-valuetext", frames[slider.valueAsNumber].querySelector("b").textContent);
  };
  slider.addEventListener("input", show);
  for (const button of controls.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      slider.valueAsNumber += Number(button.dataset.move);
      show();
    });
  }
  controls.hidden = false;
  show();
}
