// Sending an export. Files can be large, so they are not kept for later.

import { element, labels, study } from "./study.js";

/** @type {Record<number, string>} */
const LABEL_OF_STATUS = { 200: "upload_sent", 401: "wrong_link", 413: "upload_too_large", 422: "upload_refused" };

/**
 * One after another, each with a line in `list` that says how it went.
 * @param {string} token
 * @param {File[]} files
 * @param {HTMLElement} list
 */
export async function uploadAll(token, files, list) {
  const uploads = files.map((file) => {
    const progress = Object.assign(document.createElement("progress"), { ariaLabel: file.name, value: 0 });
    list.append(element("li", "", element("bdi", "", file.name), progress));
    return { file, progress };
  });
  for (const { file, progress } of uploads) {
    const status = file.size > study.file_mb * 1e6 ? 413 : await upload(token, file, progress);
    const text = labels[LABEL_OF_STATUS[status] ?? "failed"];
    progress.replaceWith(element("span", status === 200 ? "muted" : "problem", text));
  }
}

/**
 * Gives the answer's status, or 0. Unlike `fetch`, XMLHttpRequest tells how much has gone.
 * @param {string} token
 * @param {File} file
 * @param {HTMLProgressElement} progress
 * @returns {Promise<number>}
 */
function upload(token, file, progress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/api/v1/recordings?${new URLSearchParams({ name: file.name })}`);
    request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.upload.onprogress = ({ loaded, total }) => {
      progress.value = loaded / (total || 1);
    };
    request.onloadend = () => resolve(request.status);
    request.send(file);
  });
}
