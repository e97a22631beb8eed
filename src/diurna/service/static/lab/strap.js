// Any device with Bluetooth's heart-rate service. Once it is chosen, it is reconnected whenever it drops.

import { pause } from "./clock.js";
import { readMeasurement } from "./measurement.js";

const [CONNECT_S, RETRY_S] = [20, 1];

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

  /** @param {(packet: ReturnType<typeof readMeasurement>) => void} onPacket */
  constructor(onPacket) {
    this.onPacket = onPacket;
  }

  get name() {
    return this.#device?.name ?? "the strap";
  }

  /** The id of the one that was chosen. Browsers show their list of devices only just after a click. */
  async choose() {
    const device = await navigator.bluetooth.requestDevice({ filters: [{ services: ["heart_rate"] }] });
    this.#use(device);
    return device.id;
  }

  /** After a reload, with no click, in a browser that remembers the devices it may use. @param {string} id */
  async findAgain(id) {
    const device = (await navigator.bluetooth.getDevices?.())?.find((own) => own.id === id);
    if (!device) return;
    // Chrome connects only to a device that it has lately heard.
    device.watchAdvertisements?.().catch(() => {});
    this.#use(device);
  }

  /** @param {BluetoothDevice} device */
  #use(device) {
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
      // Connecting has no time limit of its own, and disconnecting calls it off.
      const subscribed = this.#subscribe(device, signal).then(
        () => true,
        () => false,
      );
      if (await Promise.race([subscribed, pause(CONNECT_S)])) {
        this.onChange(true);
        await dropped;
      }
      listening.abort();
      device.gatt?.disconnect();
      if (this.#device === device) this.onChange(false);
      await pause(RETRY_S);
    }
  }

  /** Services and characteristics do not outlast a connection. @param {BluetoothDevice} device @param {AbortSignal} signal */
  async #subscribe(device, signal) {
    const server = await /** @type {BluetoothRemoteGATTServer} */ (device.gatt).connect();
    const service = await server.getPrimaryService("heart_rate");
    const measurement = await service.getCharacteristic("heart_rate_measurement");
    const receive = () =>
      this.#device === device && measurement.value && this.onPacket(readMeasurement(measurement.value));
    measurement.addEventListener("characteristicvaluechanged", receive, { signal });
    await measurement.startNotifications();
  }
}
