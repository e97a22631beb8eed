const printButton = document.getElementById("print");
if (printButton) {
  printButton.addEventListener("click", () => window.print());
  // Otherwise a reload would send the form again, and replace a link that was just printed.
  history.replaceState(null, "", "/staff/enrol");
}
