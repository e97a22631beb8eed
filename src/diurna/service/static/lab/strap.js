// Any device with Bluetooth's heart-rate service. Once it is chosen, it is reconnected whenever it drops.

import { pause } from "./clock.js";
import { readMeasurement } from "./measurement.js";

const RETRY_S = 2;

/** Why no strap can be used in this browser, or "". */
export async function bluetoothProblem() {
  if (!navigator.bluetooth) {
    return "This browser has no Bluetooth. Use Chrome or Edge, or a session for a device that records on its own.";
  }
  return (await navigator.bluetooth.getAvailability())
    ? ""
    : "This computer has no Bluetooth that the browser may use.";
}

export class Strap {
  /** @type {BluetoothDevice | undefined} */
  #device;
  /** @type {(isConnected: boolean) => void} */
  onChange = () => {};

  /** @param {Pick<Bluetooth, "requestDevice">} bluetooth @param {(packet: ReturnType<typeof readMeasurement>) => void} onPacket */
  constructor(bluetooth, onPacket) {
    this.bluetooth = bluetooth;
    this.onPacket = onPacket;
  }

  /** Browsers show their list of devices only just after a click. */
  async choose() {
    const device = await this.bluetooth.requestDevice({ filters: [{ services: ["heart_rate"] }] });
    if (device === this.#device) return;
    this.close();
    this.#device = device;
    void this.#stayConnected(device);
  }

  close() {
    const device = this.#device;
    this.#device = undefined;
    device?.gatt?.disconnect();
  }

  /** @param {BluetoothDevice} device */
  async #stayConnected(device) {
    while (this.#device === device) {
      const listening = new AbortController();
      const { signal } = listening;
      const dropped = new Promise((resolve) => device.addEventListener("gattserverdisconnected", resolve, { signal }));
      try {
        // Services and characteristics do not outlast a connection.
        const server = await /** @type {BluetoothRemoteGATTServer} */ (device.gatt).connect();
        const service = await server.getPrimaryService("heart_rate");
        const measurement = await service.getCharacteristic("heart_rate_measurement");
        const receive = () =>
          this.#device === device && measurement.value && this.onPacket(readMeasurement(measurement.value));
        measurement.addEventListener("characteristicvaluechanged", receive, { signal });
        await measurement.startNotifications();
        this.onChange(true);
        await dropped;
      } catch {
        await pause(RETRY_S);
      }
      listening.abort();
      if (this.#device === device) this.onChange(false);
    }
  }
}
