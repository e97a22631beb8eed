// The Heart Rate Measurement characteristic, as the Bluetooth SIG defines it for the number 0x2A37.

const HAS_WIDE_RATE = 0x01;
const HAS_CONTACT = 0x02;
const SENSES_CONTACT = 0x04;
const HAS_ENERGY = 0x08;
const HAS_INTERVALS = 0x10;
const TICK_MS = 1000 / 1024;

/**
 * The R-R intervals of one notification, the oldest first. A strap that cannot sense the skin counts as touching it.
 * @param {DataView} bytes
 */
export function readMeasurement(bytes) {
  const flags = bytes.byteLength ? bytes.getUint8(0) : 0;
  const first = 1 + (flags & HAS_WIDE_RATE ? 2 : 1) + (flags & HAS_ENERGY ? 2 : 0);
  const rr_ms = [];
  for (let at = first; flags & HAS_INTERVALS && at + 2 <= bytes.byteLength; at += 2) {
    rr_ms.push(bytes.getUint16(at, true) * TICK_MS);
  }
  return { rr_ms: rr_ms.filter(Boolean), touches_skin: !(flags & SENSES_CONTACT) || Boolean(flags & HAS_CONTACT) };
}
